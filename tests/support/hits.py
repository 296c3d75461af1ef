def database_hits(api, driver, document, **variables):
    """Neo4j's count of its work, over all the statements that a query sends."""

    def total(plan):
        return plan.get("dbHits", 0) + sum(map(total, plan.get("children", [])))

    with api.statements() as sent:
        api.run(document, **variables)
    assert sent
    return sum(
        total(driver.execute_query(f"CYPHER 5 PROFILE {statement}", parameters).summary.profile)
        for statement, parameters in sent
    )
