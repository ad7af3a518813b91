"""A grpc.aio server that answers every call with nothing: what the library alone costs."""

import argparse

import grpc
import uvloop


async def _nothing(request: bytes, context: object) -> bytes:
    return b""


class _Everything(grpc.GenericRpcHandler):
    _handler = grpc.unary_unary_rpc_method_handler(_nothing)

    def service(self, details: object) -> grpc.RpcMethodHandler:
        return self._handler


async def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--host")
    parser.add_argument("--port")
    options = parser.parse_args()
    server = grpc.aio.server(handlers=[_Everything()])
    server.add_insecure_port(f"{options.host}:{options.port}")
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(main())
