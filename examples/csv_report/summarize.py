"""Stands in for an agent's work. It runs in the sandbox, where the workspace is an ordinary directory."""

import csv
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

totals: dict[str, Decimal] = defaultdict(Decimal)
with open("uploads/sales.csv", encoding="utf-8-sig", newline="") as sales:
    for row in csv.DictReader(sales):
        totals[row["region"]] += Decimal(row["amount"])

Path("results").mkdir(exist_ok=True)
with open("results/totals.csv", "w", encoding="utf-8", newline="") as result:
    csv.writer(result, lineterminator="\n").writerows([("region", "total"), *sorted(totals.items())])
