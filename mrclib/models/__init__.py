"""An encoder, optional layers and a head."""
