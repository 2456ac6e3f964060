"""Build one program in a process of its own: JSON on standard input, and the binary on standard output.

A compiler keeps some 200 MB once it has run, which a job with a memory budget cannot spare.
"""

import json
import sys

from oclfim.device.opencl import cl

if __name__ == "__main__":
    platform, number, source, options = json.load(sys.stdin)
    context = cl.Context([cl.get_platforms()[platform].get_devices()[number]])
    sys.stdout.buffer.write(cl.Program(context, source).build(options).binaries[0])
