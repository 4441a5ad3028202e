"""Seeded random tables, and queries over them that have just one right answer.

Every table and every subquery in FROM has the same four columns, so any of them can stand in for another. A query is
a tree of `Piece`s, each of which knows what could take its place, and that is all that shrinking needs.
"""

import random
from dataclasses import dataclass, replace

# The type of the column `x` goes with the seed of the tables. Each formula makes a value of the small integer `n`.
OTHER_TYPES = [
    "(n / 4)::DOUBLE",
    "(n / 4)::DECIMAL(9, 2)",
    "DATE '2026-01-01' + n::INTEGER",
    "n % 2 = 0",
    "[n % 3, n // 3]",
    "{'p': n % 3, 'q': (n // 3)::VARCHAR}",
    "TIMESTAMP '2026-01-01' + to_hours(n)",
    "n::DECIMAL(30, 0) * 100000000000000000000",
    "n::TINYINT",
]
COLUMNS = {"i": "int", "k": "int", "s": "text", "x": "other"}
TABLE_SIZES = {"t0": 0, "t1": 1, "t2": 4, "t3": 7, "t4": 12, "t5": 30, "t6": 200, "t7": 2500, "t8": 5000}
PARQUET_COPIES = {"p3": "t3", "p5": "t5", "p6": "t6", "p8": "t8"}
SIZES = TABLE_SIZES | {copy: TABLE_SIZES[name] for copy, name in PARQUET_COPIES.items()}
WORDS = ["", "a", "b", "ab", "B", "twelve bytes", "longer than a view 1", "longer than a view 2", "é"]
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="]
# Equality of `k` leaves about one pair in so many, or fewer.
KEY_SELECTIVITY = 30


def random_rows(rng, count):
    """Rows of i, k, s and n, with repeats and skew. `k` may be unique, and may be too sparse for a bitmap."""
    null_share = rng.choice([0, 0.1, 0.1, 0.3])
    key_range, is_unique, is_sparse = max(count // rng.choice([1, 4]), 5), rng.random() < 0.3, rng.random() < 0.4
    rows = []
    for row in range(count):
        key = row if is_unique else rng.randrange(3 if rng.random() < 0.05 else key_range)
        values = [
            min(rng.randrange(-1, 7), rng.randrange(-1, 12)),
            key * 1_000_003 if is_sparse and key % 8 == 7 else key,
            rng.choice(WORDS),
            rng.randrange(-2, 8),
        ]
        is_repeat = rows and not is_unique and rng.random() < 0.1
        rows.append(rng.choice(rows) if is_repeat else [None if rng.random() < null_share else v for v in values])
    return rows


def table_statements(seed):
    rng = random.Random(seed)
    other = OTHER_TYPES[seed % len(OTHER_TYPES)]
    for name, count in TABLE_SIZES.items():
        cells = (", ".join("NULL" if v is None else repr(v) for v in row) for row in random_rows(rng, count + 1))
        yield (
            f"CREATE TABLE {name} AS SELECT i::INTEGER AS i, k::BIGINT AS k, s::VARCHAR AS s, "
            f"CASE WHEN n IS NOT NULL THEN {other} END AS x FROM (SELECT i, k, s, n::BIGINT AS n "
            f"FROM (VALUES ({'), ('.join(cells)})) v(i, k, s, n) LIMIT {count})"
        )


@dataclass(frozen=True)
class Piece:
    """SQL that can be swapped for its `simplest` form, or for a piece of the same kind inside it."""

    kind: str | None
    parts: tuple
    simplest: str | None = None

    def __str__(self):
        return "".join(map(str, self.parts))

    def inside(self):
        for part in self.parts:
            if isinstance(part, Piece):
                yield part
                yield from part.inside()

    def simpler(self):
        """Each tree that one swap gives, the largest steps first."""
        if self.simplest is not None and len(self.simplest) < len(str(self)):
            yield Piece(self.kind, (self.simplest,))
        yield from (piece for piece in self.inside() if self.kind and piece.kind == self.kind)
        for at, part in enumerate(self.parts):
            for smaller in part.simpler() if isinstance(part, Piece) else ():
                yield replace(self, parts=(*self.parts[:at], smaller, *self.parts[at + 1 :]))


SIMPLEST = {"int": "(0 + 1)", "text": "'a'", "bool": "true", "query": "FROM t3", "clause": ""}


def piece(kind, template, *args):
    """The template, with one of `args` in place of each @."""
    texts = template.split("@")
    parts = [part for pair in zip(texts, (*args, ""), strict=True) for part in pair]
    return Piece(None if kind == "clause" else kind, tuple(parts), SIMPLEST.get(kind))


def listed(items):
    return piece(None, ", ".join("@" * len(items)), *items)


@dataclass(frozen=True)
class Scope:
    """What an expression can read, as pairs of SQL and kind; and the rows and nesting left for its subqueries."""

    budget: float
    depth: int
    own: tuple = ()
    outer: tuple = ()
    withs: tuple = ()  # Names and sizes.

    def inner(self):
        return replace(self, depth=self.depth - 1, own=(), outer=self.outer + self.own)

    def over(self, columns, rows=1):
        return replace(self, own=tuple(columns), budget=self.budget / max(rows, 1))

    def plain(self):
        return replace(self, depth=0)


def columns_of(alias):
    return tuple((f"{alias}.{name}", kind) for name, kind in COLUMNS.items())


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.name_count = 0

    def chance(self, share):
        return self.rng.random() < share

    def one_of(self, *choices):
        return self.rng.choice(choices)

    def new_name(self, prefix):
        self.name_count += 1
        return f"{prefix}{self.name_count}"

    def any_kind(self):
        return self.one_of("int", "int", "int", "text", "other")

    # Expressions

    def column(self, scope, kind):
        pools = [scope.outer, scope.own] if self.chance(0.15) else [scope.own, scope.outer]
        for pool in pools:
            if names := [name for name, own_kind in pool if own_kind == kind]:
                return piece(kind, self.rng.choice(names))
        return self.constant(kind)

    def constant(self, kind):
        if kind == "other":
            return piece(kind, "(SELECT min(x) FROM t2)")
        if self.chance(0.1):
            return piece(kind, "NULL::INTEGER" if kind == "int" else "NULL::VARCHAR")
        return piece(kind, f"{self.rng.randrange(6)}::INTEGER" if kind == "int" else repr(self.rng.choice(WORDS)))

    def value(self, scope, kind):
        if self.chance(0.68):
            return self.column(scope, kind)
        if scope.depth > 0 and self.chance(0.35):
            return self.scalar_subquery(scope.inner(), kind)
        one, two = self.value(scope, kind), self.column(scope, kind)
        form = self.rng.randrange(6)
        if form == 0:
            return piece(kind, "coalesce(@, @)", one, two if self.chance(0.5) else self.constant(kind))
        if form == 1:
            return piece(kind, "CASE WHEN @ THEN @ ELSE @ END", self.condition(scope), one, two)
        if form == 2 and kind != "other":
            return self.constant(kind)
        if kind == "int" and form == 3:
            return piece(kind, self.one_of("(@ + @)", "(@ - @)", "least(@, @)", "nullif(@, @)"), one, two)
        if kind == "int":
            return piece(kind, self.one_of("(@ % 3)", "(@ + 1)", "(@ // 2)", "abs(@)", "@::BIGINT"), one)
        return piece(kind, self.one_of("lower(@)", "(@ || 'b')", "left(@, 1)") if kind == "text" else "@", one)

    def comparison(self, left, right):
        operator = self.one_of(*COMPARISONS, "<=", ">=", "IS NOT DISTINCT FROM", "IS DISTINCT FROM")
        return piece("bool", f"(@ {operator} @)", left, right)

    def condition(self, scope):
        if self.chance(0.25):
            template = self.one_of("(@ AND @)", "(@ AND @)", "(@ OR @)", "(@ OR @)", "(@ AND NOT @)", "(@ = @)")
            return piece("bool", template, self.condition(scope), self.condition(scope))
        if scope.depth > 0 and self.chance(0.4):
            return self.subquery_test(scope)
        kind = self.any_kind()
        one = self.value(scope, kind)
        form = self.rng.randrange(10)
        if form == 0:
            return piece("bool", self.one_of("(@ IS NULL)", "(@ IS NOT NULL)"), one)
        if form == 1:
            template = self.one_of("(@ IN (@, @))", "(@ NOT IN (@, @))", "(@ BETWEEN @ AND @)")
            return piece("bool", template, one, self.constant(kind), self.value(scope.plain(), kind))
        if form == 2:
            return piece("bool", self.one_of("(@ IS NULL)", "(@ IS NOT TRUE)", "(NOT @)"), self.condition(scope))
        return self.comparison(one, self.constant(kind) if form < 6 and kind != "other" else self.value(scope, kind))

    def link(self, scope, left, right):
        """A condition on one column of each."""
        kind = self.any_kind()
        sides = [self.value(replace(scope.plain(), own=side, outer=()), kind) for side in (left, right)]
        self.rng.shuffle(sides)
        if self.chance(0.1) and kind == "int":
            return piece("bool", "(@ BETWEEN @ - 1 AND @ + 2)", *sides, sides[1])
        return self.comparison(*sides) if self.chance(0.6) else piece("bool", "(@ = @)", *sides)

    def aggregate(self, scope, kind):
        # An aggregate over outer columns alone would belong to the outer query.
        own = replace(scope, outer=())
        if kind == "int" and self.chance(0.25):
            return piece(None, "count(*)")
        name = self.one_of("min", "max", *(["sum", "count"] if kind == "int" else []))
        argument_kind = self.any_kind() if name == "count" else kind
        argument = Piece(None, (str(self.column(own, argument_kind)),))
        if self.chance(0.3):
            argument = piece(None, "coalesce(@, @)", argument, self.value(scope, argument_kind))
        distinct = "DISTINCT " if self.chance(0.2) else ""
        only = piece("clause", " FILTER (WHERE @)", self.condition(own)) if self.chance(0.15) else ""
        return piece(None, f"({name}({distinct}@)@){'::BIGINT' if kind == 'int' else ''}", argument, only)

    def window(self, scope, kind):
        """Only what is the same for rows that tie."""
        scope = scope.plain()
        partition = piece("clause", "PARTITION BY @", self.column(scope, self.any_kind())) if self.chance(0.6) else ""
        order = piece(None, f" ORDER BY @{self.direction()}", self.column(scope, "int"))
        if kind == "int" and self.chance(0.4):
            return piece(kind, self.one_of("rank", "dense_rank") + "() OVER (@@)", partition, order)
        start = self.one_of("UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW")
        end = self.one_of("UNBOUNDED FOLLOWING", "1 FOLLOWING", "CURRENT ROW")
        frame = f" {self.one_of('RANGE', 'GROUPS')} BETWEEN {start} AND {end}"
        frame += self.one_of("", "", " EXCLUDE GROUP", " EXCLUDE TIES", " EXCLUDE CURRENT ROW")
        name = self.one_of("min", "max", *(["sum", "count"] if kind == "int" else []))
        rest = self.one_of("", order, piece(None, "@@", order, piece("clause", frame)))
        template = f"({name}(@) OVER (@@)){'::BIGINT' if kind == 'int' else ''}"
        return piece(kind, template, self.column(scope, kind), partition, rest)

    def direction(self):
        return self.one_of("", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST")

    # Subqueries

    def scalar_subquery(self, scope, kind):
        form = self.rng.randrange(10)
        if form < 2:
            query, _ = self.query(scope, [kind])
            return piece(kind, f"(FROM (@) ORDER BY 1{self.direction()} LIMIT 1)", query)
        tables, columns, rows = self.tables(scope)
        scope = scope.over(columns, rows)
        where = self.where(scope)
        if form == 2:
            key, wanted = str(self.column(replace(scope, outer=()), kind)), self.column(scope.over(()), kind)
            return piece(kind, f"(SELECT DISTINCT {key} FROM @ WHERE {key} = @)", tables, Piece(None, wanted.parts))
        measure = self.aggregate(scope, kind)
        if form == 3:
            measure = piece(None, "coalesce(@, @)", measure, self.value(scope.over(()), kind))
        having = piece("clause", " HAVING @", self.comparison(self.aggregate(scope, "int"), "2")) if form == 4 else ""
        return piece(kind, "(SELECT @ FROM @@@)", measure, tables, where, having)

    def subquery_test(self, scope):
        kinds = [self.any_kind() for _ in range(2 if self.chance(0.1) else 1)]
        query, _ = self.query(scope.inner(), kinds)
        if self.chance(0.35):
            return piece("bool", self.one_of("EXISTS (@)", "(NOT EXISTS (@))"), query)
        operator = self.one_of("IN", "NOT IN")
        if len(kinds) == 1 and self.chance(0.4):
            operator = f"{self.one_of(*COMPARISONS)} {self.one_of('ANY', 'ALL')}"
        return piece("bool", f"((@) {operator} (@))", listed([self.value(scope, kind) for kind in kinds]), query)

    # FROM

    def table(self, scope):
        """The SQL, with no alias, and its size."""
        if scope.depth > 0 and self.chance(0.25):
            query, rows = self.query(replace(scope, depth=scope.depth - 1))
            return Piece("table", ("(", query, ")"), "t3"), rows
        if scope.withs and self.chance(0.6):
            name, rows = self.rng.choice(scope.withs)
            if rows <= max(scope.budget, 30):
                return Piece("table", (name,), "t3"), rows
        names = [name for name, size in SIZES.items() if size <= max(scope.budget, 7)]
        name = self.rng.choices(names, [min(SIZES[name] + 1, 8) for name in names])[0]
        return Piece("table", (name,), "t3"), SIZES[name]

    def tables(self, scope, count=None):
        """The SQL, its columns, and about how many rows it has at most."""
        count = count or self.one_of(1, 1, 1, 1, 2, 2, 3, *([2, 4] if not scope.outer else []))
        if count == 1:
            alias = self.new_name("r")
            table, rows = self.table(scope)
            return piece(None, f"@ {alias}", table), columns_of(alias), rows
        right_count = 2 if count > 2 and self.chance(0.3) else 1
        left, left_columns, left_rows = self.tables(replace(scope, budget=scope.budget**0.75), count - right_count)
        kind = self.one_of("", "", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "CROSS", "LATERAL", "ASOF")
        is_keyed = kind not in ("CROSS", "LATERAL", "ASOF") and self.chance(0.4)
        selectivity = KEY_SELECTIVITY if is_keyed else 1
        right_scope = replace(scope, budget=scope.budget / max(left_rows / selectivity, 1))
        if kind == "ASOF":
            return self.asof_join(right_scope, left, left_columns, left_rows)
        if kind == "LATERAL":
            alias = self.new_name("r")
            query, right_rows = self.query(replace(right_scope, own=left_columns).inner())
            right, right_columns = piece(None, f"LATERAL (@) {alias}", query), columns_of(alias)
            kind = self.one_of("", "CROSS", "LEFT")
            on = "true" if kind == "LEFT" else self.link(scope, left_columns, right_columns)
            rows = left_rows * max(right_rows, 1)
        else:
            right, right_columns, right_rows = self.tables(right_scope, right_count)
            right = piece(None, "(@)", right) if right_count > 1 else right
            rows = max(left_rows * right_rows / selectivity, left_rows + right_rows)
            on = self.join_condition(scope.over(left_columns + right_columns, rows), kind, left_columns, right_columns)
            if is_keyed:
                keys = [self.rng.choice(side[1::4])[0] for side in (left_columns, right_columns)]
                on = piece(None, f"{keys[0]} = {keys[1]}@", piece("clause", " AND @", on) if self.chance(0.4) else "")
        if kind == "CROSS":
            return piece(None, "@ CROSS JOIN @", left, right), left_columns + right_columns, rows
        joined = piece(None, f"@ {kind} JOIN @ ON @", left, right, on)
        if kind in ("SEMI", "ANTI"):
            return joined, left_columns, left_rows
        return joined, left_columns + right_columns, rows

    def join_condition(self, scope, kind, left, right):
        on = self.link(scope, left, right)
        # DuckDB takes neither subqueries nor an outer query's columns in the condition of most joins.
        scope = scope if kind == "" or self.chance(0.1) else replace(scope.plain(), outer=())
        while self.chance(0.35):
            more = self.link(scope, left, right) if self.chance(0.5) else self.condition(scope)
            on = piece("bool", self.one_of("(@ AND @)", "(@ AND @)", "(@ AND @)", "(@ OR @)"), on, more)
        return on

    def asof_join(self, scope, left, left_columns, left_rows):
        """The right side is grouped by what it is searched by, since either of two rows that tie may be taken."""
        alias, (table, _) = self.new_name("r"), self.table(scope)
        other = self.rng.choice(left_columns[::4])[0].removesuffix(".i")
        is_keyed = self.chance(0.5)
        right = f"(SELECT {'i' if is_keyed else 'min(i) AS i'}, k, max(s) AS s, min(x) AS x FROM @ GROUP BY ALL)"
        on = f"{other}.k {self.one_of('<', '<=', '>', '>=')} {alias}.k" + f" AND {other}.i = {alias}.i" * is_keyed
        more = self.one_of(f"{other}.s <> {alias}.s", f"{alias}.i > 1", f"{other}.i > 1")
        more = piece("clause", f" AND {more}") if self.chance(0.3) else ""
        template = f"@ ASOF {self.one_of('', 'LEFT')} JOIN {right} {alias} ON {on}@"
        return piece(None, template, left, Piece(None, (table,)), more), left_columns + columns_of(alias), left_rows

    # Queries

    def where(self, scope):
        conditions = [self.link(scope, scope.own, scope.outer)] if scope.outer and self.chance(0.65) else []
        if self.chance(0.3 if conditions else 0.45):
            conditions.append(self.condition(scope))
        if len(conditions) == 2:
            conditions = [piece("bool", self.one_of("(@ AND @)", "(@ AND @)", "(@ OR @)"), *conditions)]
        return piece("clause", " WHERE @", *conditions) if conditions else ""

    def group_by(self, scope):
        """The clause, and the scope above it."""
        keys = self.rng.sample(scope.own, self.one_of(0, 1, 1, 2, 3))
        above = keys + [(str(self.aggregate(scope, kind)), kind) for kind in ("int", "int", "text", "other")]
        names = [name for name, _ in keys]
        clause = ", ".join(names) or "()"
        if keys and self.chance(0.25):
            clause = self.one_of(f"ROLLUP ({clause})", f"CUBE ({clause})", f"GROUPING SETS (({clause}), {names[0]})")
            above.append((f"grouping({names[-1]})", "int"))
        # Inside a subquery, only the keys are sure to mean this query's.
        return piece(None, f" GROUP BY {clause}"), keys, above

    def select(self, scope, kinds):
        tables, columns, rows = self.tables(scope)
        scope = scope.over(columns, rows)
        clauses, scopes = [self.where(scope)], [scope]
        if self.chance(0.3):
            clause, keys, above = self.group_by(scope)
            scopes = [scope.over(above).plain()] * 2 + [scope.over(keys)]
            having = self.condition(self.rng.choice(scopes)) if self.chance(0.3) else None
            clauses += [clause, piece("clause", " HAVING @", having) if having else ""]
        items = []
        for name, kind in zip(COLUMNS, kinds, strict=False):
            scope = self.rng.choice(scopes)
            if self.chance(0.06) and scope.own:
                value = self.window(scope, kind)
            elif kind == "int" and self.chance(0.12):
                value = piece(kind, "@::INTEGER", self.condition(scope))
            else:
                value = self.value(scope, kind)
            items.append(piece(None, f"@ AS {name}", value))
        if self.chance(0.05):
            clauses.append(piece("clause", " QUALIFY @", self.comparison(self.window(scopes[0], "int"), "2")))
        distinct = piece("clause", "DISTINCT ") if self.chance(0.12) else ""
        return piece(None, "SELECT @@ FROM @" + "@" * len(clauses), distinct, listed(items), tables, *clauses), rows

    def recursion(self, scope, name):
        """`i` counts the rounds; or else it goes round in a circle, and only UNION ends the query."""
        scope = replace(scope, budget=min(scope.budget, 12), depth=min(scope.depth, 1))
        first, rows = self.query(scope)
        alias, (table, _) = self.new_name("r"), self.table(replace(scope, budget=7).plain())
        last, other = columns_of(name), columns_of(alias)
        join = f" {self.one_of('', 'LEFT', 'RIGHT', 'SEMI', 'ANTI')} JOIN @ {alias} ON @"
        both = scope.over(last if "SEMI" in join or "ANTI" in join else last + other, 10)
        is_circle = self.chance(0.4)
        carried = [str(self.column(both, kind)) for kind in ("int", "text", "other")]
        template = (
            f"SELECT 0 AS i, k::BIGINT AS k, s, x FROM (@) UNION {'' if is_circle else 'ALL '}"
            f"SELECT ({name}.i + 1) % 3, {', '.join(carried)} FROM {name}{join} WHERE {name}.i < {2 + is_circle}@"
        )
        more = piece("clause", " AND @", self.condition(both)) if self.chance(0.4) else ""
        return piece(None, template, first, table, self.link(both, last, other), more), max(rows, 1) * 20

    def with_query(self, scope, kinds):
        name, is_recursive = self.new_name("w"), self.chance(0.3)
        scope = replace(scope, depth=scope.depth - self.one_of(0, 1))
        own = replace(scope, budget=scope.budget**0.5, depth=scope.depth - 1)
        definition, size = self.recursion(own, name) if is_recursive else self.query(own)
        body, rows = self.query(replace(scope, withs=(*scope.withs, (name, size))), kinds)
        keep = self.one_of("", "", "MATERIALIZED ", "NOT MATERIALIZED ")
        return piece(None, f"WITH {'RECURSIVE ' * is_recursive}{name} AS {keep}(@) FROM (@)", definition, body), rows

    def query(self, scope, kinds=None):
        """Its columns are of these kinds, or else those of a table. Also gives about how many rows it has at most."""
        kind = " ".join(kinds) + " query" if kinds else "query"
        kinds = kinds or list(COLUMNS.values())
        if scope.depth > 0 and self.chance(0.12):
            query, rows = self.with_query(scope, kinds)
        elif scope.depth >= 0 and self.chance(0.13):
            operands = [self.query(replace(scope, depth=scope.depth - 1), kinds) for _ in range(2)]
            operator = self.one_of("UNION", "UNION", "INTERSECT", "EXCEPT") + self.one_of("", " ALL")
            query = piece(None, f"(@) {operator} (@)", *(replace(operand, kind=kind) for operand, _ in operands))
            rows = sum(rows for _, rows in operands)
        else:
            query, rows = self.select(scope, kinds)
        if self.chance(0.12):
            places = self.rng.sample(list(COLUMNS)[: len(kinds)], len(kinds))
            order = ", ".join(place + self.direction() for place in places)
            limit = f"LIMIT {self.one_of(0, 1, 1, 2, 3, 10, 50)}{self.one_of('', '', ' OFFSET 1', ' OFFSET 3')}"
            head = f"SELECT DISTINCT ON ({places[0]}) * " if self.chance(0.3) else ""
            query = piece(None, f"{head}FROM (@) ORDER BY {order} {'' if head else limit}", piece(kind, "@", query))
        return piece(kind, "@", query), rows


def random_query(seed):
    generator = Generator(seed)
    scope = Scope(budget=generator.one_of(100, 300, 300, 1000, 3000, 30_000), depth=generator.one_of(1, 2, 2, 3))
    return generator.query(scope)[0]
