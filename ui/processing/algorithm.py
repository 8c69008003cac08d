"""What the algorithms share: common parameters, an engine for the run, and copying out layers."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

from qgis.core import (
    QgsFeatureRequest,
    QgsFeatureSink,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QIcon

from ...core.errors import InputError, StreetMatchError
from ...core.settings import Settings
from .. import options
from ..engine.client import Engine
from ..folders import plugin_icon, scratch_folder
from ..inputs import MatchInputs, Snapshot, file_of, part
from ..jobs import Cancelled
from ..results.reader import open_table

SourceType = QgsProcessing.SourceType
UNDER_WAY: list[Run] = []


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: Callable[[QgsVectorLayer], None]) -> None:
        super().__init__()
        self._style = style

    def postProcessLayer(
        self, layer: QgsVectorLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self._style(layer)


# QGIS forgets the Python side of a post-processor that nothing else refers to.
_STYLERS: list[_Styler] = []


class Run:
    """One run of an algorithm. It has an engine of its own, so cancelling disturbs no other job."""

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
        folder: Path,
    ) -> None:
        self._algorithm, self._parameters = algorithm, parameters
        self.context, self.feedback, self.folder = context, feedback, folder
        self.engine = Engine()
        self._stage = ""

    def value(self, kind: str, name: str) -> Any:
        """A parameter as its `kind`: String, Enum, Source and so on."""
        read = getattr(self._algorithm, f"parameterAs{kind}")
        return read(self._parameters, name, self.context)

    def snapshot(self, name: str) -> Any:
        """None for an optional layer that was not given."""
        source = self.value("Source", name)
        if source is None and self._parameters.get(name):
            raise QgsProcessingException(self._algorithm.invalidSourceError(self._parameters, name))
        if source is None:
            return None
        # The engine counts and skips empty lines itself; QGIS would stop at the first.
        source.setInvalidGeometryCheck(QgsFeatureRequest.InvalidGeometryCheck.GeometryNoCheck)
        return Snapshot(source)

    def field_settings(self, *roles: str) -> dict[str, Any]:
        """A field that is left empty is recognised by its name."""
        chosen = {f"{r}_field": self.value("String", f"{r}_field".upper()) or None for r in roles}
        return {
            **chosen,
            "oneway_codes": options.oneway_codes(self.value("String", "ONEWAY_CODES")),
        }

    def choice(self, name: str, choices: dict[str, str]) -> str:
        return list(choices)[self.value("Enum", name)]

    def inputs(self, **more: Any) -> MatchInputs:
        """From the parameters of `add_streets`, `add_points` and `add_hardware`."""
        settings = Settings(
            device=self.choice("DEVICE", options.DEVICES),
            threads=self.value("Int", "THREADS") or None,
            date_order=self.choice("DATE_ORDER", options.DATE_ORDERS) or None,
            time_zone=self.value("String", "TIME_ZONE"),
            **self.field_settings(*options.FIELDS),
            **more,
        )
        streets, points, reference = map(self.snapshot, ("STREETS", "POINTS", "REFERENCE"))
        return MatchInputs(streets, points, reference, settings)

    def progress(self, done: float, stage: str) -> None:
        self.check()
        self.feedback.setProgress(100 * done)
        if stage and stage != self._stage:
            self._stage = stage
            self.feedback.setProgressText(stage)

    def check(self) -> None:
        if self.feedback.isCanceled():
            raise Cancelled

    def ask(self, command: str, start: float, end: float, **arguments: Any) -> Any:
        return self.engine.call(command, arguments, part(self.progress, start, end), self.check)

    def refuse_to_replace_files(self) -> None:
        """For inputs that are files and not layers, such as a model or a fit."""
        for source in self._algorithm.parameterDefinitions():
            is_file = isinstance(source, QgsProcessingParameterFile)
            if not is_file or not (path := self.value("File", source.name())):
                continue
            for output in self._algorithm.destinationParameterDefinitions():
                is_layer = isinstance(output, QgsProcessingParameterFeatureSink)
                target = self.value("OutputLayer" if is_layer else "FileOutput", output.name())
                if target and Path(target).resolve() == Path(path).resolve():
                    what = source.description().lower()
                    raise InputError(f"{path} is the {what}. Choose another output.")

    def style_on_loading(self, output: str, style: Callable[[QgsVectorLayer], None]) -> None:
        if self.context.willLoadLayerOnCompletion(output):
            _STYLERS.append(_Styler(style))
            self.context.layerToLoadOnCompletionDetails(output).setPostProcessor(_STYLERS[-1])

    def copy_out(self, result: Path, table: str, name: str) -> dict[str, str]:
        """Fill the output `name`, if it was asked for, from a table of the result."""
        layer = open_table(result, table)
        self.check()
        # Once a file that was there has been emptied, only a complete one may take its place.
        may_stop = not Path(self.value("OutputLayer", name)).is_file()
        sink, destination = self._algorithm.parameterAsSink(
            self._parameters, name, self.context, layer.fields(), layer.wkbType(), layer.crs()
        )
        if sink is None:
            return {}
        for feature in layer.getFeatures():
            if may_stop:
                self.check()
            if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                raise QgsProcessingException(f"{name} cannot be written: {sink.lastError()}")
        return {name: destination}


class Algorithm(QgsProcessingAlgorithm):
    def perform(self, run: Run) -> dict[str, Any]:
        raise NotImplementedError

    def createInstance(self) -> Algorithm:
        return type(self)()

    def icon(self) -> QIcon:
        return plugin_icon()

    def tags(self) -> list[str]:
        return ["gps", "map matching", "route", "snap", "track", "network"]

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """QGIS itself would write an output over the file of an input."""
        plain = {name: _unwrapped(value) for name, value in parameters.items()}
        inputs = [
            self.parameterAsVectorLayer(plain, parameter.name(), context)
            for parameter in self.parameterDefinitions()
            if isinstance(parameter, QgsProcessingParameterFeatureSource)
        ]
        files = {file.resolve() for layer in inputs if layer and (file := file_of(layer))}
        for output in self.destinationParameterDefinitions():
            value = plain.get(output.name())
            if isinstance(value, (str, Path)) and Path(value).resolve() in files:
                return False, f"{value} holds an input. Choose another file for {output.name()}."
        return super().checkParameterValues(parameters, context)

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> dict[str, Any]:
        with scratch_folder() as folder:
            run = Run(self, parameters, context, feedback, Path(folder))
            UNDER_WAY.append(run)
            try:
                run.refuse_to_replace_files()
                return self.perform(run)
            except Cancelled:
                return {}
            except (StreetMatchError, OSError) as error:
                message = str(error)
            finally:
                UNDER_WAY.remove(run)
                run.engine.stop()
        raise QgsProcessingException(message)

    def add(self, parameter: Any, tip: str = "", *, advanced: bool = False) -> None:
        parameter.setHelp(tip)
        if advanced:
            parameter.setFlags(
                parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced
            )
        self.addParameter(parameter)

    def add_streets(self) -> None:
        lines = [SourceType.TypeVectorLine]
        tip = "LION, or any other line layer."
        self.add(QgsProcessingParameterFeatureSource("STREETS", "Streets", lines), tip)
        for role in options.STREET_FIELDS:
            self.add_field(role, "STREETS", advanced=True)
        codes = QgsProcessingParameterString("ONEWAY_CODES", "One-way codes", optional=True)
        self.add(codes, options.HELP["oneway_codes"] + " For example F=forward.", advanced=True)

    def add_points(self, *, optional: bool = False) -> None:
        points = [SourceType.TypeVectorPoint]
        self.add(
            QgsProcessingParameterFeatureSource("POINTS", "GPS points", points, None, optional)
        )
        for role in ("trip", "time", "date"):
            self.add_field(role, "POINTS", advanced=role == "date")
        self.add_routes("REFERENCE", "Reference routes", options.HELP["reference"], optional=True)
        self.add_choice("DATE_ORDER", "Date order", options.DATE_ORDERS, advanced=True)
        zone = QgsProcessingParameterString("TIME_ZONE", "Time zone", "UTC")
        self.add(zone, options.HELP["time_zone"], advanced=True)

    def add_hardware(self) -> None:
        self.add_choice("DEVICE", "Device", options.DEVICES, advanced=True)
        threads = QgsProcessingParameterNumber("THREADS", "Threads", optional=True, minValue=1)
        self.add(threads, options.HELP["threads"], advanced=True)

    def add_choice(
        self, name: str, title: str, choices: dict[str, str], default: int = 0, **how: Any
    ) -> None:
        titles = list(choices.values())
        self.add(QgsProcessingParameterEnum(name, title, titles, defaultValue=default), **how)

    def add_field(self, role: str, layer: str, *, advanced: bool = False) -> None:
        name, title = f"{role}_field".upper(), options.FIELDS[role]
        field = QgsProcessingParameterField(name, title, None, layer, optional=True)
        self.add(field, "Recognised by its name if left empty.", advanced=advanced)

    def add_routes(self, name: str, title: str, tip: str, *, optional: bool = False) -> None:
        kinds = [SourceType.TypeVector]
        self.add(QgsProcessingParameterFeatureSource(name, title, kinds, optional=optional), tip)


def _unwrapped(value: Any) -> Any:
    """A layer or a path, without the options that Processing's dialogs wrap around it."""
    if isinstance(value, QgsProcessingFeatureSourceDefinition):
        return value.source.staticValue()
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        return value.sink.staticValue()
    return value
