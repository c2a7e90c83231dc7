"""The made-up project that the demo's agent works in. Its tools give generated output of a lifelike size."""

from collections import Counter
from random import Random

MODULES = ["invoices", "refunds", "taxes", "discounts", "payouts", "credits", "statements", "receipts", "fees", "plans"]
VERBS = ["total", "round", "split", "apply", "settle", "prorate", "format", "reverse", "allocate", "convert"]
NOUNS = ["line", "balance", "charge", "rate", "period", "account", "order", "instalment", "surcharge", "deposit"]
HUGE_LOG = "logs/nightly-reconciliation.log"
TOOLS = {"read": ["path"], "grep": ["pattern", "path"], "edit": ["path", "old", "new"], "bash": ["command"]}


class Workspace:
    def __init__(self) -> None:
        self._random = Random(0)
        self._runs: Counter[str] = Counter()

    def outline(self) -> str:
        """A map of the project, for the system prompt."""
        return "".join(f"\nledger/{module}.py: {', '.join(self._name() for _ in range(90))}" for module in MODULES)

    def read(self, path: str) -> str:
        if path == HUGE_LOG:
            return "\n".join(self._log_line(number) for number in range(7500))
        return "from decimal import Decimal\n\n\n" + "\n\n".join(
            self._function() for _ in range(self._random.randint(70, 170))
        )

    def grep(self, pattern: str, path: str) -> str:
        places = (
            (self._random.choice(MODULES), self._random.randint(10, 900)) for _ in range(self._random.randint(90, 260))
        )
        return "\n".join(
            f"{path}/{module}.py:{line}:    amount = {pattern}{self._name()}(order))" for module, line in places
        )

    def edit(self, path: str, old: str, new: str) -> str:
        return f"Updated {path}."

    def bash(self, command: str) -> str:
        """Make up a test run's output. Each test command fails once, and passes when it is run again."""
        self._runs[command] += 1
        file = next(word for word in command.split() if word.endswith(".py"))
        passed = [f"{file}::test_{self._name()} PASSED" for _ in range(self._random.randint(160, 340))]
        if self._runs[command] % 2 == 0:
            return "\n".join([*passed, f"===== {len(passed)} passed in 2.41s ====="])
        failed = f"FAILED {file}::test_{self._name()} - AssertionError: assert 1999 == 2000"
        return "\n".join([*passed, failed, f"===== 1 failed, {len(passed)} passed in 2.57s =====", "Exit code 1"])

    def _name(self) -> str:
        return f"{self._random.choice(VERBS)}_{self._random.choice(NOUNS)}"

    def _function(self) -> str:
        noun = self._random.choice(NOUNS)
        return (
            f"def {self._name()}({noun}, currency):\n"
            f"    amount = float({noun}.amount) * {self._name()}(currency)\n"
            f"    if amount < 0:\n"
            f'        raise ValueError("the {noun} cannot be negative")\n'
            f"    return round(amount, 2)\n"
        )

    def _log_line(self, number: int) -> str:
        return (
            f"02:{number // 125:02}:{number % 60:02} INFO reconcile {self._name()} entry {number} matched the statement"
        )
