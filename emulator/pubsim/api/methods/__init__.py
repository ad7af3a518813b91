"""The method table: every RPC that pubsim serves, one row each."""

from pubsim.api.methods import iam, lite, pubsub, schemas

METHODS = (*pubsub.METHODS, *schemas.METHODS, *iam.METHODS, *lite.METHODS)
