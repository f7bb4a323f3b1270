"""What is learned of a target, and how it is compared with a patch."""
