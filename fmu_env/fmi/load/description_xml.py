"""Parse an FMU's XML safely, and mend the flaws that FMPy refuses although the FMU runs."""

import io
import zipfile
from typing import IO

from fmpy.model_description import ModelDescription, read_model_description
from lxml import etree

from fmu_env.errors import PlantError

_TYPE_ATTRIBUTES = {"name", "description", "quantity", "unit", "displayUnit", "relativeQuantity"}
_TYPE_ATTRIBUTES |= {"min", "max", "nominal", "unbounded"}
_CLOCK_ATTRIBUTES = ("intervalVariability", "intervalDecimal", "shiftDecimal")


def parse_xml(stream: IO[bytes], where: str) -> etree._Element:
    """The root of an XML document. Nothing outside it is read, and no entity is expanded."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        tree = etree.parse(stream, parser)
    except etree.XMLSyntaxError as error:
        raise PlantError(f"{where} is refused as XML: {error.msg}") from error
    if tree.docinfo.doctype:
        raise PlantError(f"{where} is refused: it has a DOCTYPE, which can declare entities. FMI uses none.")
    return tree.getroot()


def parse_description(stream: IO[bytes], where: str) -> ModelDescription:
    """FMPy's reading of a modelDescription.xml."""
    root = parse_xml(stream, where)
    version = root.get("fmiVersion", "").strip()
    major = version.partition(".")[0]
    if root.tag != "fmiModelDescription" or not version:
        raise PlantError(f"{where} is not an FMI model description.")
    if major not in ("2", "3"):
        raise PlantError(f"{where} is for FMI {version}. Export the model again as FMI 2.0 or 3.0.")
    root.set("fmiVersion", f"{major}.0")
    _mend(root)

    # FMPy takes a description from memory only as part of an archive.
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("modelDescription.xml", etree.tostring(root))
    try:
        description = read_model_description(packed, validate=False)
    except Exception as error:  # FMPy raises anything, a bare Exception included
        raise PlantError(
            f"{where} breaks the FMI standard ({type(error).__name__}: {error}). "
            "`fmpy validate` lists its problems."
        ) from error
    description.fmiVersion = version
    _restore_attributes(root, description)
    return description


def _mend(root: etree._Element) -> None:
    if root.find("ModelVariables") is None:
        etree.SubElement(root, "ModelVariables")
    for element in root.xpath("TypeDefinitions/* | TypeDefinitions/SimpleType/*"):
        for attribute in set(element.attrib) - _TYPE_ATTRIBUTES - set(_CLOCK_ATTRIBUTES):
            del element.attrib[attribute]
    types = set(root.xpath("TypeDefinitions/*[not(self::ClockType)]/@name"))
    for element in root.iterfind("ModelVariables//*[@declaredType]"):
        if element.get("declaredType") not in types:
            element.set("clockType", element.attrib.pop("declaredType"))
    # FMPy finds no default for `initial` where causality and variability do not go together.
    for element in root.iterfind("ModelVariables/*"):
        causality = element.get("causality", "local")
        if element.get("initial") is None and causality != "independent":
            given = causality in ("input", "parameter", "structuralParameter")
            element.set(
                "initial", "exact" if given or element.get("variability") == "constant" else "calculated"
            )
    for element in root.iterfind("ModelStructure//*[@dependencies]"):
        element.set("dependencies", " ".join(element.get("dependencies").split()))


def _restore_attributes(root: etree._Element, description: ModelDescription) -> None:
    """FMPy drops the ranges of FMI 3's unsigned integers, and the timing of its clocks."""
    declared = {e.get("name"): e for e in root.xpath("ModelVariables/*[not(self::ScalarVariable)]")}
    clock_types = {e.get("name"): e.attrib for e in root.iterfind("TypeDefinitions/ClockType")}
    for variable in description.modelVariables if declared else ():
        element = declared[(variable.alias or variable).name]
        if element.tag.startswith("UInt"):
            variable.min, variable.max = element.get("min"), element.get("max")
        elif element.tag == "Clock":
            timing = {**clock_types.get(element.get("clockType"), {}), **element.attrib}
            for name in _CLOCK_ATTRIBUTES:
                setattr(variable, name, timing.get(name))
