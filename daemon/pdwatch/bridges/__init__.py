"""From the feed to a plant's control system and an owner's fleet."""
