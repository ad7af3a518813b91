"""Each module here has a `register(app)` that adds its commands; the app includes them all."""
