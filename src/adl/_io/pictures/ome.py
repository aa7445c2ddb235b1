"""The parts of an OME-TIFF's XML that say where its planes are, and how large its pixels."""

from collections.abc import Sequence
from typing import Any
from xml.dom import minidom


def _elements(parent: Any, name: str) -> list[Any]:
    return list(parent.getElementsByTagNameNS("*", name))


def _text(element: Any) -> str:
    return element.firstChild.data.strip() if element.firstChild else ""


def count_own_images(xml: str) -> int:
    """The number of images described, or 0 if other files hold some of their planes."""
    root: Any = minidom.parseString(xml).documentElement
    files = {root.getAttribute("UUID"), *map(_text, _elements(root, "UUID"))} - {""}
    return len(_elements(root, "Pixels")) if len(files) < 2 else 0


def pixel_sizes(xml: str) -> list[list[tuple[float, str]]]:
    """For each image, a pixel's width and height with their units; 0 where none is stated."""
    return [
        [
            (float(pixels.getAttribute(name) or 0), pixels.getAttribute(f"{name}Unit") or "µm")
            for name in ("PhysicalSizeX", "PhysicalSizeY")
        ]
        for pixels in _elements(minidom.parseString(xml), "Pixels")
    ]


def with_planes_in_order(xml: str, plane_counts: Sequence[int]) -> bytes:
    """The XML for a new file that holds each image's planes one after another."""
    document: Any = minidom.parseString(xml)
    if document.documentElement.hasAttribute("UUID"):
        document.documentElement.removeAttribute("UUID")
    first = 0
    for pixels, count in zip(_elements(document, "Pixels"), plane_counts, strict=True):
        old = _elements(pixels, "TiffData")
        new = document.createElementNS(old[0].namespaceURI, old[0].tagName)
        new.setAttribute("IFD", str(first))
        new.setAttribute("PlaneCount", str(count))
        pixels.insertBefore(new, old[0])
        for place in old:
            pixels.removeChild(place)
        if pixels.getAttribute("Type") == "bit":
            pixels.setAttribute("Type", "uint8")
        first += count
    return document.toxml("UTF-8")


def with_file_name(xml: bytes, name: str) -> bytes:
    """The XML for a file that takes the place of one file in a set."""
    document: Any = minidom.parseString(xml)
    for file in _elements(document, "UUID"):
        if _text(file) == document.documentElement.getAttribute("UUID"):
            file.setAttribute("FileName", name)
    return document.toxml("UTF-8")
