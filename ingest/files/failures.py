"""Whatever goes wrong while a file is read is that file's failure, with a cause in words."""

import csv
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg2
import pyarrow as pa

from common.errors import PricegroveError
from common.remedies import Option
from ingest.files.formats import CONTROL_BYTES, FORMATS

DAMAGE = (csv.Error, EOFError, OSError, zlib.error, zipfile.BadZipFile, pa.ArrowException)
UTF16_BOMS = (b"\xff\xfe", b"\xfe\xff")
IS_UTF16 = ("the text is UTF-16; give ", Option("encoding", "utf-16"))
BINARY_SHARE = 0.02


@contextmanager
def files_own_failure() -> Iterator[None]:
    """Only an outage of the database passes as it is, since the file then deserves another try."""
    try:
        yield
    except PricegroveError:
        raise
    except Exception as error:
        if _is_outage(error) or os.environ.get("PRICEGROVE_TRACEBACK"):
            raise
        if isinstance(error, OSError) and error.strerror:
            raise PricegroveError(f"cannot be read: {error.strerror}") from error
        first_line = str(error).partition("\n")[0][:200]
        raise PricegroveError(
            f"not loaded, after an unexpected error ({type(error).__name__}: {first_line}); "
            "PRICEGROVE_TRACEBACK=1 shows where"
        ) from error


def _is_outage(error: Exception) -> bool:
    cause = getattr(error, "orig", error)  # SQLAlchemy wraps the driver's errors
    if not isinstance(cause, psycopg2.OperationalError | psycopg2.InterfaceError):
        return False
    return not (cause.pgcode or "").startswith("54")  # SQLSTATE class 54: a value is too large to store


@contextmanager
def decoding() -> Iterator[None]:
    """Give the errors of decoders and parsers their cause."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise _not_decoded(error) from None
    except UnicodeError as error:
        raise PricegroveError(f"the text is not valid Unicode ({error})") from None
    except (PermissionError, FileNotFoundError):
        raise
    except (*DAMAGE, NotImplementedError) as error:  # zipfile's word for a method that it does not know
        detail = "".join(filter(str.isprintable, str(error).strip().partition("\n")[0]))[:200]
        raise PricegroveError(f"the file is damaged, cut short or not a table ({detail})") from None


def _not_decoded(error: UnicodeDecodeError) -> PricegroveError:
    if error.object.startswith(UTF16_BOMS) and "16" not in error.encoding:
        return PricegroveError(*IS_UTF16)
    if "16" not in error.encoding and len(CONTROL_BYTES.findall(error.object)) > BINARY_SHARE * len(
        error.object
    ):
        return PricegroveError(f"this is not text, or it is damaged; {FORMATS}")
    return PricegroveError(
        f"the text is not {error.encoding}; save the file as UTF-8, or name its encoding, such as ",
        Option("encoding", "cp1252"),
    )
