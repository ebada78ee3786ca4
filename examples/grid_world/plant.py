"""A grid as a pythonfmu plant. A walk starts at the top left, and each move pays what its new cell says."""

from pythonfmu import Fmi2Causality, Fmi2Slave, Fmi2Variability, Integer

BONUS, FLAG = 5, 20
CELLS = (
    (-1, -1, FLAG),
    (-1, -1, BONUS),
    (-1, -5, -1),
)
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


class GridWorld(Fmi2Slave):
    """A move into a wall stays in its cell. The bonus is paid once, and after that its cell pays -1."""

    def __init__(self, **options):
        super().__init__(**options)
        for name in ("move", "row", "column", "has_bonus", "pay"):
            setattr(self, name, 0)
            causality = Fmi2Causality.input if name == "move" else Fmi2Causality.output
            self.register_variable(Integer(name, causality=causality, variability=Fmi2Variability.discrete))

    def do_step(self, current_time, step_size):
        down, right = list(MOVES.values())[self.move]
        self.row = min(max(self.row + down, 0), len(CELLS) - 1)
        self.column = min(max(self.column + right, 0), len(CELLS[0]) - 1)
        self.pay = CELLS[self.row][self.column]
        if self.pay == BONUS:
            self.pay, self.has_bonus = -1 if self.has_bonus else BONUS, 1
        return True
