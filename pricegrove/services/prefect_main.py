"""The Prefect server's process: `python -m pricegrove.services.prefect_main HOST PORT`."""

import gc
import sys


def main(host: str, port: str) -> None:
    # Start-up builds millions of objects that all stay, so collecting garbage meanwhile is wasted.
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(final=True)
    gc.freeze()
    gc.enable()
    uvicorn.run(app, host=host, port=int(port), log_level="warning", timeout_graceful_shutdown=2)


if __name__ == "__main__":
    main(*sys.argv[1:])
