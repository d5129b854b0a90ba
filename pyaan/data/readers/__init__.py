"""One reader a format, over the streams and the decoding that they share."""
