import pytest

from tfds_ingest.cli.main import main


@pytest.fixture
def run(capsys):
    """Runs the command in this process. Gives its exit code and all that it printed."""

    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            code = exit.code
        printed = capsys.readouterr()
        return code, printed.out + printed.err

    return run
