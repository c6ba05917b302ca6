"""What well-known tools write beside their data. Only a whole signature counts: one word may be a gene or a term."""

import re
from collections.abc import Sequence

from dcc._utils.errors import InputError

_AFTER_START = r"(((chrom)?end|strand|length|width)\t)*"
# Headings that stand side by side, in lower case, each followed by a tab. Any group "own" begins the signature.
_COLUMNS = {
    "featureCounts": r"^(gene|transcript)[^\t]*\t((gene|symbol)[^\t]*\t)*length\t",
    "genomic positions": r"(chr(om(osome)?)?|seqnames?)\t((chrom)?start|pos(ition)?)\t" + _AFTER_START,
    "intervals": r"^([^\t]*\t)?(?P<own>start\tend\t)" + _AFTER_START,
    "mothur": r"label\tgroup\tnum(otu|asv)s\t",
    "GISTIC genes": r"gene symbol\t(locus|gene) id\tcytoband\t",
    "GISTIC lesions": r"region limits\tq values\tresidual q values[^\t]*\tbroad or focal\tamplitude threshold\t",
    "coordinates": r"(lat(itude)?\t(lon|long|lng|longitude)|(lon|long|lng|longitude)\tlat(itude)?)\t",
}
# A text file's names are often followed by one such column, unless it is one of several measurements.
_LONE_POSITION = r"(chr(om(osome)?)?|start|end|length|pos(ition)?)\t(?!(width|diameter|height|depth|mass|weight)\t)"
# deepTools writes #'chr'.
_MARKS = "#'"
_HTSEQ_ROWS = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
SUMMARY_ROWS = {
    "HTSeq": {*_HTSEQ_ROWS, *(f"__{name}" for name in _HTSEQ_ROWS)},
    "STAR": {"N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"},
}


def bookkeeping_columns(headings: Sequence[str]) -> set[int]:
    text, found = _joined(headings), set()
    for pattern in _COLUMNS.values():
        for match in re.finditer(rf"(?<![^\t]){pattern}", text):
            start = match.start("own" if "own" in match.re.groupindex else 0)
            found |= set(range(text.count("\t", 0, start), text.count("\t", 0, match.end())))
    return found


def is_lone_position(headings: Sequence[str]) -> bool:
    """Whether the first of these is a position or a length, with data after it."""
    return len(headings) > 1 and re.match(_LONE_POSITION, _joined(headings[:2])) is not None


def refuse_mixtures(headings: Sequence[str]) -> None:
    """MaxQuant writes several kinds of measurement in one table."""
    if re.match(r"protein ids\t(.*\t)?peptides\t", _joined(headings)):
        raise InputError("it holds several kinds of measurement. Pick the data, as in columns='^LFQ' (--columns).")


def _joined(headings: Sequence[str]) -> str:
    return "".join(f"{' '.join(heading.lower().strip(_MARKS).split())}\t" for heading in headings)
