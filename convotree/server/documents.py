"""Parses and validates each GraphQL document once, within the limits."""

from collections import OrderedDict, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLSyntaxError,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionSetNode,
    TypeInfo,
    TypeInfoVisitor,
    VariableNode,
    Visitor,
    parse,
    validate,
    visit,
)
from graphql.execution.collect_fields import FragmentDetails

from convotree.errors import BadInputError, LimitExceededError
from convotree.resolvers.needs import Needs, needs_of
from convotree.schema.root import executable
from convotree.server.error_reports import ReportedError
from convotree.server.selections import Selection
from convotree.server.variables import Variables
from convotree.settings.limits import Limits

_CACHED_CHARACTERS = 500_000
_LONGEST_CACHED = 20_000


class Operation(NamedTuple):
    node: OperationDefinitionNode
    variables: Variables


@dataclass(slots=True)
class Document:
    operations: dict[str | None, Operation]
    needs: Needs
    fragments: dict[str, FragmentDetails]
    switches: tuple[str, ...]
    """The variables that decide, through directives, which fields are selected."""
    room: int
    """How many more fields `selections` may hold. Fragments can combine in endless ways."""
    selections: dict[Hashable, Selection] = field(default_factory=dict)

    def operation(self, name: str | None) -> Operation:
        if name is None and len(self.operations) == 1:
            [name] = self.operations
        if name not in self.operations:
            raise ReportedError.of(BadInputError("operationName must name one of the operations."))
        return self.operations[name]


class Documents:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._cache: OrderedDict[str, Document] = OrderedDict()
        self._cached_characters = 0

    def get(self, source: str) -> Document:
        if document := self._cache.get(source):
            self._cache.move_to_end(source)
            return document
        document = self._checked(source)
        # A long document holds inline content, and will not come again.
        if len(source) <= _LONGEST_CACHED:
            self._cache[source] = document
            self._cached_characters += len(source)
            while self._cached_characters > _CACHED_CHARACTERS:
                self._cached_characters -= len(self._cache.popitem(last=False)[0])
        return document

    def _checked(self, source: str) -> Document:
        limits = self._limits
        try:
            node = parse(
                source,
                max_lexical_tokens=limits.max_query_tokens,
                max_comments=limits.max_query_tokens,
            )
            limits.check("max_query_depth", _depth(node), "The query's depth")
        except GraphQLSyntaxError as error:
            if error.description.startswith("Document contains more than"):
                raise limits.exceeded("max_query_tokens", "The number of tokens") from None
            if error.description.startswith("Document is nested too deeply"):
                raise limits.exceeded("max_query_depth", "The query's depth") from None
            raise ReportedError.of(error) from None
        except RecursionError:
            raise limits.exceeded("max_query_depth", "The query's depth") from None
        # A suggestion takes forty times the wrong name's length in memory.
        if errors := validate(executable, node, hide_suggestions=len(source) > _LONGEST_CACHED):
            if errors[0].message == "Validation aborted.":
                raise LimitExceededError("The document repeats too many fields or fragments.")
            raise ReportedError.of(*errors)
        survey = _Survey()
        visit(node, TypeInfoVisitor(survey.types, survey))
        return Document(
            {
                each.name.value if each.name else None: Operation(each, Variables(each))
                for each in _operations(node)
            },
            needs_of(survey.selected),
            {name: FragmentDetails(each, None) for name, each in _fragments(node).items()},
            tuple(survey.switches),
            room=len(source) // 2,
        )


class _Survey(Visitor):
    def __init__(self) -> None:
        super().__init__()
        self.types = TypeInfo(executable)
        self.selected: defaultdict[str, set[str]] = defaultdict(set)
        self.switches: set[str] = set()

    def enter_field(self, node: FieldNode, *_: object) -> None:
        self.selected[str(self.types.get_parent_type())].add(node.name.value)

    def enter_variable(self, node: VariableNode, *_: object) -> None:
        if self.types.get_directive():
            self.switches.add(node.name.value)


def _operations(document: DocumentNode) -> list[OperationDefinitionNode]:
    return [d for d in document.definitions if isinstance(d, OperationDefinitionNode)]


def _fragments(document: DocumentNode) -> dict[str, FragmentDefinitionNode]:
    return {d.name.value: d for d in document.definitions if isinstance(d, FragmentDefinitionNode)}


def _depth(document: DocumentNode) -> int:
    """Each fragment is measured once, however often it is spread."""
    fragments = {name: fragment.selection_set for name, fragment in _fragments(document).items()}
    measured: dict[str, int] = {}

    def of_set(selection_set: SelectionSetNode | None) -> int:
        return max(map(of_selection, selection_set.selections), default=0) if selection_set else 0

    def of_selection(selection: object) -> int:
        if isinstance(selection, FragmentSpreadNode):
            name = selection.name.value
            if name not in measured:
                measured[name] = 0  # Ends a cycle, which validation then reports.
                measured[name] = of_set(fragments.get(name))
            return measured[name]
        assert isinstance(selection, FieldNode | InlineFragmentNode)
        return of_set(selection.selection_set) + isinstance(selection, FieldNode)

    return max((of_set(each.selection_set) for each in _operations(document)), default=0)
