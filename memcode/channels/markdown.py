"""One parse of a reply's Markdown, into spans that any platform can render."""

import re
from collections.abc import Iterator
from typing import Any, cast

import mistune
from mistune.list_parser import parse_list

from memcode.channels.spans import Span, Style, plain

Node = dict[str, Any]
Styles = tuple[Style, ...]

_INLINE = {"strong": Style("bold"), "emphasis": Style("italic"), "strikethrough": Style("strike")}
_LINKABLE = re.compile(r"(https?://|mailto:)\S{1,1000}", re.I)


def _as_typed(inline: mistune.InlineParser, found: re.Match[str], state: Any) -> int:
    state.append_token({"type": "verbatim", "raw": found[0]})
    return found.end()


def _list_as_numbered(block: mistune.BlockParser, found: re.Match[str], state: Any) -> int:
    """Markdown renumbers a list, which would change a year or a chosen item."""
    earlier = len(state.tokens)
    end = parse_list(block, found, state)
    indent = len(found["list_1"])
    typed = re.findall(rf"^ {{0,{indent + 1}}}(\d+)[.)]\s", state.src[found.start() : end], re.M)
    token = next((t for t in state.tokens[earlier:] if t["type"] == "list"), None)
    if token and len(typed) == len(token["children"]) and len(set(typed)) > 1:
        token["numbers"] = typed
    return end


def _make_parser() -> mistune.Markdown:
    parser = mistune.create_markdown(renderer=None, plugins=["strikethrough", "table"])
    # In a chat, <this> is never HTML, and "[urgent]: dentist" is not a link's definition.
    for rules in (parser.block.rules, parser.block.list_rules, parser.block.block_quote_rules):
        rules[:] = [rule for rule in rules if rule not in ("raw_html", "ref_link")]
    for rule in ("auto_link", "auto_email", "inline_html"):
        parser.inline.rules.remove(rule)
    parser.block.register("list", None, _list_as_numbered)
    # Nor is there emphasis in __init__, 2*3*4 or src/**/*.py, or an escape in \\server.
    pattern = r"__[a-z_]+__|(?<=\d)\*+(?=\d)|(?<=/)\*\*(?=/)|(?<=/)\*(?=[.\w/])|\\\\(?=\w)"
    parser.inline.register("verbatim", pattern, _as_typed, before="escape")
    return parser


_parse = _make_parser()


def to_spans(text: str) -> list[Span]:
    spans = list(_blocks(cast(list[Node], _parse(text)), (), "", "\n\n"))
    # Such as a reply that is only an empty code block.
    return spans if any(span.text.strip() for span in spans) else [Span(text)]


def _blocks(nodes: list[Node], styles: Styles, indent: str, gap: str) -> Iterator[Span]:
    for i, node in enumerate(node for node in nodes if node["type"] != "blank_line"):
        if i:
            yield Span(gap + ("" if node["type"] == "block_code" else indent), styles)
        yield from _block(node, styles, indent)


def _block(node: Node, styles: Styles, indent: str) -> Iterator[Span]:
    children, details = node.get("children", []), node.get("attrs", {})
    match node["type"]:
        case "block_code":
            language = "".join(details.get("info", "").split()[:1])
            yield Span(node["raw"].removesuffix("\n"), (*styles, Style("block", language)))
        case "heading":
            yield from _inline(children, _adding(styles, Style("bold")))
        case "block_quote":
            yield from _blocks(children, _adding(styles, Style("quote")), indent, "\n\n")
        case "list":
            for i, item in enumerate(children):
                number = node["numbers"][i] if "numbers" in node else details.get("start", 1) + i
                bullet = f"{number}." if details["ordered"] else "•"
                yield Span(f"\n{indent}{bullet} " if i else f"{bullet} ", styles)
                yield from _blocks(item["children"], styles, indent + "    ", "\n")
        case "table":
            yield Span(_table(node), (*styles, Style("block")))
        case "thematic_break":
            yield Span("———", styles)
        case _:
            yield from _inline(children or [{"type": "text", "raw": node.get("raw", "")}], styles)


def _inline(nodes: list[Node], styles: Styles) -> Iterator[Span]:
    for node in nodes:
        match node["type"]:
            case "softbreak" | "linebreak":
                yield Span("\n", styles)
            case "codespan":
                # Platforms let code stand in a quote, and in nothing else.
                is_link = any(style.kind == "link" for style in styles)
                quote = tuple(style for style in styles if style.kind == "quote")
                yield Span(node["raw"], styles if is_link else (*quote, Style("code")))
            case "link" | "image":
                url = node["attrs"]["url"]
                label = node["children"] or [{"type": "text", "raw": url}]
                if _LINKABLE.fullmatch(url):
                    yield from _inline(label, _adding(styles, Style("link", url)))
                else:
                    yield from _inline(label, styles)
                    yield Span(f" ({url})" if url else "", styles)
            case kind if kind in _INLINE:
                yield from _inline(node["children"], _adding(styles, _INLINE[kind]))
            case _:
                yield Span(node.get("raw", ""), styles)


def _adding(styles: Styles, style: Style) -> Styles:
    return styles if any(outer.kind == style.kind for outer in styles) else (*styles, style)


def _table(node: Node) -> str:
    head, body = node["children"]
    rows = [
        [plain(list(_inline(cell["children"], ()))) for cell in row["children"]]
        for row in (head, *body["children"])
    ]
    widths = [min(max(map(len, column)), 30) for column in zip(*rows, strict=False)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
