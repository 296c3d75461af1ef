"""The parts of a message that are prose, as opposed to code, data and addresses."""

import re
from collections.abc import Iterator
from itertools import pairwise

_NOT_PROSE = re.compile(
    r"""
      ^[ \t]*(?P<fence>```|~~~)(?s:.*?)(?:(?P=fence)|\Z)    # fenced, perhaps still open
    | ```(?s:.*?)(?:```|\Z)
    | `[^`\n]{1,200}`
    | ^\|.*\n\|[ :]*-[-:|\ ]*                               # the head of a table
    | \b(?:https?://|www\.)\S+
    | </?[a-z][^<>\n]{0,200}>
    | [{\[]\s{0,20}\{?\s{0,20}"[^"\n]{0,100}"\s?:.*         # JSON, to the end of its line
    | ^[ \t]*"[^"\n]{0,100}"\s?:.*
    | ^.*(?:[{}],?|\);)[ \t\r]*$                            # ends as a line of code does
    | ^[ \t]*(?:def|class|async|if|elif|for|while|with)\ .*\):[ \t\r]*$
    | ^[ \t]*(?:from\ [\w.]+\ import|import\ [\w.]+[ \t\r]*$|[\w.]+\ =\ |File\ "|\$\ ).*
    """,
    re.VERBOSE | re.MULTILINE,
)
_HINT_OF_CODE = re.compile(r"""[`~<{}"=$|]|\)[;:]|://|www\.|import """)
_SENTENCE_END = re.compile(
    r"""
      [\u3002\uff01\uff1f]
    | [.!?](?<!\b[A-Z]\.)(?<!\b[a-z]\.[a-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)
      [ \t]+(?![a-z \t])
    """,
    re.VERBOSE,
)
_LINE = re.compile(r"(?: *(?:[-*>\u2022]|#{1,6}|\d{1,2}\.) )?(.+)")

STOP_WORDS = frozenset(
    """
    a able about above absolutely actually after again against ago ah all almost along already
    alright also always am amazing an and another any anymore anyone anything anyway appreciate are
    aren around as at away awesome back basically be because been before being below best better
    between bit both but by bye came can cannot cause certainly cheers come congrats congratulations
    cool could couldn course d dear definitely did didn do does doesn doing don done down during
    each either else enough especially even ever every everyone everything exactly excited exciting
    excuse fantastic feel feeling feels felt few fine for from get gets getting give glad go goes
    going gone gonna good got gotta great guess ha had hadn haha happy has hasn have haven having he
    hello help helped helping helps her here hers herself hey hi him himself his hmm hope how
    however i if in indeed instead into is isn it its itself just keep kind know last lately least
    less let like little ll long look looking looks lot lots love loved lovely loves m made make
    makes making many may maybe me mean might mine mm more most much must my myself need needs never
    next nice no nor not nothing now of off often oh ok okay on once one only onto or other others
    our ours ourselves out over own per perhaps please plus pretty probably proud put quite rather
    re really recently right s said same say says see seem seems shall she should shouldn since sir
    so some someone something sometimes soon sorry sort sounds still such super sure t take talk
    talking tell than thank thanks that the their theirs them themselves then there these they thing
    things think this those though thought through time times to today too totally tried try trying
    two uh um under until up upon us use used using ve very via wanna want wanted wants was wasn way
    we welcome well went were weren what whatever when where whether which while who whom whose why
    will with within without won wonderful would wouldn wow yeah yep yes yet you your yours yourself
    """.split()  # noqa: SIM905
)


def prose_of(text: str) -> str:
    """The text with all else turned into line breaks, so that positions stay as they were."""
    if not _HINT_OF_CODE.search(text):
        return text
    return _NOT_PROSE.sub(lambda found: "\n" * len(found[0]), text)


def sentences_of(text: str) -> Iterator[str]:
    """Each is a stretch of the text. Inline code and addresses stay inside their sentence."""
    prose = prose_of(text)
    for line in _LINE.finditer(text):
        is_table_row = line[1].startswith("|")
        if prose[line.start() : line.end()].strip() and not is_table_row:
            ends = [end.end() for end in _SENTENCE_END.finditer(line[1])]
            for start, end in pairwise([0, *ends, None]):
                if sentence := line[1][start:end].strip():
                    yield sentence
