"""Writes five minutes of made-up ad events as JSON lines, up to 20 seconds out of order.

Usage: python examples/make_ad_events.py FOLDER
"""

import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

EVENTS_PER_MINUTE = 50_000
START = datetime(2025, 6, 2, 9, tzinfo=UTC)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(1)
    for minute in range(5):
        with (folder / f"minute-{minute}.json").open("w") as file:
            for index in range(EVENTS_PER_MINUTE):
                seconds = 60 * (minute + index / EVENTS_PER_MINUTE) - chance.uniform(0, 20)
                clicked = chance.random() < 0.04
                event = {
                    "time": (START + timedelta(seconds=max(seconds, 0))).isoformat(),
                    "campaign": chance.choices(["bikes", "coffee", "tents"], [5, 3, 2])[0],
                    "kind": "click" if clicked else "impression",
                    "cost": round(chance.uniform(0.1, 0.9) * (1 if clicked else 0.01), 4),
                }
                print(json.dumps(event), file=file)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
