"""The files that a database address names, as paths that every process and driver reads alike.

libpq reads a relative path from the current folder, which differs among this program's processes. It also
knows `sslrootcert=system`, but only from version 16, and psycopg2's own OpenSSL looks for that store in a
folder that no machine has. Prefect's driver does not know the word at all.
"""

import os
import ssl

from sqlalchemy import URL

# Each parameter that names a file or folder, with the variable that libpq reads in its absence.
FILE_PARAMETERS = {
    "sslrootcert": "PGSSLROOTCERT",
    "sslcert": "PGSSLCERT",
    "sslkey": "PGSSLKEY",
    "sslcrl": "PGSSLCRL",
    "sslcrldir": "PGSSLCRLDIR",
    "passfile": "PGPASSFILE",
}


def named_files(url: URL) -> dict[str, str]:
    given = {
        name: url.query.get(name) or os.environ.get(variable) for name, variable in FILE_PARAMETERS.items()
    }
    return {name: str(path) for name, path in given.items() if path}


def with_absolute_files(url: URL) -> URL:
    files = named_files(url)
    changed = {name: absolute(path) for name, path in files.items() if not os.path.isabs(path)}
    if files.get("sslrootcert") == "system":
        # Anyone can get a public certificate, so libpq allows no weaker mode. It is left to say that itself.
        mode = str(url.query.get("sslmode") or os.environ.get("PGSSLMODE") or "verify-full")
        changed |= {"sslmode": mode, "sslrootcert": _system_roots() if mode == "verify-full" else "system"}
    return url.update_query_dict(changed)


def absolute(path: str) -> str:
    """Prefect runs a worker's flows in a temporary folder, so the one where it was started is tried too."""
    folders = [os.getcwd(), *filter(None, map(os.environ.get, ("PRICEGROVE_HOME", "PWD")))]
    places = [os.path.abspath(os.path.join(folder, path)) for folder in folders]
    return next(filter(os.path.exists, places), places[0])


def _system_roots() -> str:
    """A machine that keeps no file of certificate authorities gets Mozilla's."""
    import certifi

    return ssl.get_default_verify_paths().cafile or certifi.where()
