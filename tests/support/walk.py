"""Makes requests for every field that introspection shows, so that none can be forgotten."""

from itertools import product

from graphql import (
    build_client_schema,
    get_introspection_query,
    get_named_type,
    is_abstract_type,
    is_enum_type,
    is_leaf_type,
    is_required_argument,
)

_NAMES_NOTHING = {"Int", "Float", "Boolean", "DateTime"}
# It rests on word frequencies in the index that tenants share.
_MAY_DIFFER = {"score"}


class Walk:
    def __init__(self, api):
        self.schema = build_client_schema(api.send(get_introspection_query())["data"])

    def selection(self, kind, hops, above=()):
        """Every field that needs no argument. After `hops` objects with ids, only the leaves."""
        kind = get_named_type(kind)
        if is_leaf_type(kind):
            return ""
        if is_abstract_type(kind):
            members = self.schema.get_possible_types(kind)
            return (
                "{"
                + " ".join(f"... on {m} {self.selection(m, hops, above)}" for m in members)
                + "}"
            )
        hops -= "id" in kind.fields
        is_last = kind in above or hops <= 0
        fields = [
            f"{name} {self.selection(field.type, hops, (*above, kind))}"
            for name, field in kind.fields.items()
            if name not in _MAY_DIFFER
            and not any(map(is_required_argument, field.args.values()))
            and (is_leaf_type(get_named_type(field.type)) or not is_last)
        ]
        return "{" + " ".join(fields or ["__typename"]) + "}"

    def calls(self, field, values):
        """Each choice of the required arguments, alone and with each value of each other one."""

        def choices(name):
            kind = get_named_type(field.args[name].type)
            if name in values:
                return values[name]
            if is_enum_type(kind):
                return list(kind.values)[:3]
            assert kind.name in _NAMES_NOTHING, f"Give the argument {name} values to be tried with."
            return []

        required = [name for name, argument in field.args.items() if is_required_argument(argument)]
        others = [
            {name: value} for name in field.args if name not in required for value in choices(name)
        ]
        assert all(map(choices, required)), f"Give each of {required} values to be tried with."
        for chosen in product(*map(choices, required)):
            for other in [{}, *others]:
                yield dict(zip(required, chosen, strict=True)) | other

    def requests(self, owner, name, values, below=None):
        """A document and variables for each call of a field. `below` is a query for its owner."""
        field = self.schema.type_map[owner].fields[name]
        for call in self.calls(field, values):
            declared = _arguments(f"${each}: {field.args[each].type}" for each in call)
            passed = _arguments(f"{each}: ${each}" for each in call)
            is_plain = all(is_required_argument(field.args[each]) for each in call)
            hops = 2 if is_plain and owner == "Query" else 1
            called = f"{name}{passed} {self.selection(field.type, hops)}"
            if below:
                yield f"query{declared} {{ {below} {{ {called} }} }}", call
            else:
                yield f"{owner.lower()}{declared} {{ {called} }}", call

    def fields_with_ids(self):
        """The fields below the roots whose arguments can name something."""
        roots = (self.schema.query_type, self.schema.mutation_type, self.schema.subscription_type)
        return [
            (kind.name, name)
            for kind in self.schema.type_map.values()
            if hasattr(kind, "interfaces") and kind not in roots and kind.name[:2] != "__"
            for name, field in kind.fields.items()
            if {get_named_type(each.type).name for each in field.args.values()} - _NAMES_NOTHING
        ]


def _arguments(items):
    listed = ", ".join(items)
    return listed and f"({listed})"
