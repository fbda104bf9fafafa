"""All commands. A new one is added here."""

from viewer.commands.compare import _COMPARE_COMMAND
from viewer.commands.copy import _COPY_COMMAND
from viewer.commands.dump import _DUMP_COMMAND
from viewer.commands.extract import _EXTRACT_COMMAND
from viewer.commands.memory import _MEMORY_COMMAND
from viewer.commands.plot import _PLOT_COMMAND
from viewer.commands.report import _REPORT_COMMAND
from viewer.commands.scalars import _SCALARS_COMMAND
from viewer.commands.status import _STATUS_COMMAND
from viewer.commands.summary import _SUMMARY_COMMAND
from viewer.commands.verify import _VERIFY_COMMAND

# In the order of --help.
_COMMANDS = {
    command.name: command
    for command in [
        _SUMMARY_COMMAND,
        _SCALARS_COMMAND,
        _MEMORY_COMMAND,
        _DUMP_COMMAND,
        _VERIFY_COMMAND,
        _STATUS_COMMAND,
        _COMPARE_COMMAND,
        _PLOT_COMMAND,
        _REPORT_COMMAND,
        _EXTRACT_COMMAND,
        _COPY_COMMAND,
    ]
}
