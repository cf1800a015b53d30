"""Writes five minutes of made-up ad events as JSON lines.

They arrive up to 20 seconds late. One in a hundred comes twice, and a few lack their campaign.

Usage: python examples/make_ad_events.py FOLDER
"""

import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

ADS_PER_MINUTE = 50_000
MINUTES = 5
START = datetime(2025, 6, 2, 9, tzinfo=UTC)


def main(folder: Path) -> None:
    chance = random.Random(1)
    arrivals: list[tuple[float, str]] = []

    def send(seconds: float, ad: int, campaign: str | None, kind: str, cost: float) -> None:
        time = (START + timedelta(seconds=seconds)).isoformat()
        event = {"time": time, "ad": ad, "campaign": campaign, "kind": kind, "cost": round(cost, 4)}
        for _ in range(2 if chance.random() < 0.01 else 1):
            arrivals.append((seconds + chance.uniform(0, 20), json.dumps(event)))

    for ad in range(MINUTES * ADS_PER_MINUTE):
        shown = 60 * ad / ADS_PER_MINUTE
        [campaign] = chance.choices(["bikes", "coffee", "tents", None], [500, 300, 200, 1])
        send(shown, ad, campaign, "impression", chance.uniform(0.001, 0.009))
        if chance.random() < 0.04:
            send(shown + chance.uniform(1, 10), ad, campaign, "click", chance.uniform(0.1, 0.9))

    arrivals.sort()
    folder.mkdir(parents=True, exist_ok=True)
    for minute in range(MINUTES):
        lines = (line for at, line in arrivals if min(at // 60, MINUTES - 1) == minute)
        (folder / f"minute-{minute}.json").write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
