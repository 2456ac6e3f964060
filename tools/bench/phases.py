"""Profile one counting run, and print its phases as JSON. The only argument is `oclfim.mine`'s keywords, as JSON."""

import dataclasses
import json
import sys

import oclfim
from oclfim.core.tuning import Tuning


def main(keywords: str) -> None:
    options = json.loads(keywords)
    inputs, tuning = options.pop("inputs", []), Tuning.parse(options.pop("tuning", ""))
    result = oclfim.mine(*inputs, count=True, profile=True, tuning=tuning, **options)
    print(json.dumps({name: dataclasses.asdict(phase) for name, phase in result.summary.profile.phases.items()}))


if __name__ == "__main__":
    main(sys.argv[1])
