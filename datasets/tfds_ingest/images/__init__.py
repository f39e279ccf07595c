"""What the builders of still images share: options, layouts, features and encoding."""
