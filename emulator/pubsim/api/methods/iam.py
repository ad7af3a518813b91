from pubsim.api.methods.row import Method

METHODS: tuple[Method, ...] = ()
