"""Two accumulators in libcosim, the first one's root feeding the second. Prints their totals."""

import sys

from libcosimpy.CosimExecution import CosimExecution
from libcosimpy.CosimObserver import CosimObserver
from libcosimpy.CosimSlave import CosimLocalSlave

U, GAIN, TOTAL, COUNT, ROOT = range(5)

execution = CosimExecution.from_step_size(10_000_000)  # In nanoseconds.
slaves = [CosimLocalSlave(sys.argv[1], name) for name in ("first", "second")]
first, second = map(execution.add_local_slave, slaves)
execution.real_initial_value(first, U, 4.0)
execution.real_initial_value(first, GAIN, 2.0)
execution.connect_real_variables(first, ROOT, second, U)
observer = CosimObserver.create_last_value()
execution.add_observer(observer)
execution.step(95)
print("totals", *(observer.last_real_values(index, [TOTAL])[0] for index in (first, second)))
