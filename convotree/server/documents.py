"""Parses and validates each GraphQL document once, within the limits."""

from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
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

from convotree.errors import BadInputError, ConvotreeError, LimitExceededError
from convotree.resolvers.needs import Needs, needs_of
from convotree.schema.root import executable
from convotree.server.selections import Selection
from convotree.settings.limits import Limits

_CACHED_CHARACTERS = 500_000
_LONGEST_CACHED = 20_000


class RequestError(Exception):
    """The request cannot be executed at all."""

    def __init__(self, errors: Sequence[GraphQLError | ConvotreeError]) -> None:
        self.errors = errors


@dataclass(slots=True)
class Document:
    node: DocumentNode
    needs: Needs
    fragments: dict[str, FragmentDetails]
    switches: tuple[str, ...]
    """The variables that decide, through directives, which fields are selected."""
    room: int
    """How many more fields `selections` may hold. Fragments can combine in endless ways."""
    selections: dict[Hashable, Selection] = field(default_factory=dict)

    def operation(self, name: str | None) -> OperationDefinitionNode:
        found = [
            operation
            for operation in self.node.definitions
            if isinstance(operation, OperationDefinitionNode)
            and (name is None or (operation.name and operation.name.value == name))
        ]
        if len(found) != 1:
            problem = "The document has several operations" if found else "No operation matches"
            raise RequestError([BadInputError(f"{problem}: operationName must name one.")])
        return found[0]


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
            raise RequestError([error]) from None
        except RecursionError:
            raise limits.exceeded("max_query_depth", "The query's depth") from None
        if errors := validate(executable, node):
            if errors[0].message == "Validation aborted.":
                raise LimitExceededError("The document repeats too many fields or fragments.")
            raise RequestError(errors)
        survey = _Survey()
        visit(node, TypeInfoVisitor(survey.types, survey))
        return Document(
            node,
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

    operations = [d for d in document.definitions if isinstance(d, OperationDefinitionNode)]
    return max((of_set(operation.selection_set) for operation in operations), default=0)
