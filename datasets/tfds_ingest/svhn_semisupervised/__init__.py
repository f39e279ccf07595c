"""Street View House Numbers, split for semi-supervised learning."""
