"""Dispatch to a command, and conversion of its errors to a message and an exit status.

The commands are imported lazily, so that ``--help`` and a usage error load no numerical library.
"""

import io
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence

from bttkm.cli.arguments import build_parser, format_flag
from bttkm.errors import InputError
lazy from bttkm.cli.explain import run_explain, run_suggest
lazy from bttkm.cli.fit import run_fit
lazy from bttkm.cli.predict import run_predict, run_score
lazy from bttkm.inference.gaussian import NumericalError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in ``argv``. Return 0, 1 after an error, or 130 after an interrupt."""
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _dispatch_command(arguments)
        return 0
    except KeyboardInterrupt:
        print("\nbttkm: stopped. No file is left partly written.", file=sys.stderr)
        return 130
    except InputError as error:
        message = error.format_message(format_flag)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except MemoryError:
        message = "Out of memory. Use fewer rows, or fit with a lower --R-max or --jobs."
    except NumericalError as error:
        message = str(error)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    print(f"bttkm: error: {message}", file=sys.stderr)
    return 1


def _dispatch_command(arguments: Namespace) -> None:
    match arguments.command:
        case "fit":
            run_fit(arguments)
        case "predict":
            run_predict(arguments)
        case "score":
            run_score(arguments)
        case "explain":
            run_explain(arguments)
        case "suggest":
            run_suggest(arguments)
