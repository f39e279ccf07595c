"""YouTube-8M: labels and features from the publisher's shards, and real video ids."""
