"""Finds the busiest H3 cells among some points, with the `h3` package as an SQL function."""

import random

import h3
import pyarrow as pa

import fletchdb

CITIES = {"Paris": (48.8566, 2.3522, 600), "Lagos": (6.5244, 3.3792, 300), "Lima": (-12.0464, -77.0428, 100)}


def h3_cell(latitude: float, longitude: float, resolution: int) -> str:
    return str(h3.latlng_to_cell(latitude, longitude, resolution))


def scattered_points() -> pa.Table:
    rng = random.Random(1)
    return pa.Table.from_pylist(
        [
            {"city": city, "latitude": rng.gauss(latitude, 0.05), "longitude": rng.gauss(longitude, 0.05)}
            for city, (latitude, longitude, count) in CITIES.items()
            for _ in range(count)
        ]
    )


if __name__ == "__main__":
    points = scattered_points()
    fletchdb.create_function("h3_cell", h3_cell)
    busiest = fletchdb.sql("""
        SELECT h3_cell(latitude, longitude, 5) AS cell, city, count(*) AS n
        FROM points GROUP BY ALL ORDER BY n DESC, cell LIMIT 5
    """)
    for cell, city, count in busiest:
        print(cell, city, count)
