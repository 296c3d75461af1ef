"""How much background work waits, across all tenants."""

from typing import NamedTuple

from convotree.store.database import Database
from convotree.store.marks import STAGES


class StageLoad(NamedTuple):
    name: str
    waiting: int
    failed: int | None


async def by_stage(database: Database) -> list[StageLoad]:
    def messages(condition: str) -> str:
        return f"COUNT {{ MATCH (m:Message) WHERE m.tenant IS NOT NULL AND {condition} }}"

    loads = [
        f"""['{stage}', {messages(f"m.{stage}_due IS NOT NULL")},
        {messages(f"m.{stage}_failed_at IS NOT NULL AND m.{stage}_due IS NULL")}]"""
        for stage in STAGES
    ]
    loads.append("['jobs', COUNT { MATCH (j:Job) WHERE j.due IS NOT NULL }, null]")
    [(rows,)] = await database.run(f"RETURN [{', '.join(loads)}]", {}, repeatable=True)
    return [StageLoad(*row) for row in rows]
