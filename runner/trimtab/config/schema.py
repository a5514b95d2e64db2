"""The shape of `watches.yaml`, as it is written."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)
from pydantic.alias_generators import to_camel

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import (
    QUALIFIED_NAME,
    Requirement,
    Selector,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import parse_duration
from trimtab.model.objects import GVK


def _one_word(text: str) -> str:
    if any(character.isspace() or character == "/" for character in text):
        raise ValueError(
            f"{text!r} cannot hold a space or a slash. For apps/v1, write group: apps, version: v1"
        )
    return text


def _finalizer_name(text: str) -> str:
    if not QUALIFIED_NAME.fullmatch(text):
        raise ValueError(f"{text!r} is not a finalizer name. Write one like example.com/cleanup")
    return text


def _label_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


Duration = Annotated[float, BeforeValidator(lambda value: parse_duration(str(value).strip()))]
Word = Annotated[str, AfterValidator(_one_word)]
LabelValue = Annotated[str, BeforeValidator(_label_text)]


class Section(BaseModel):
    """Keys match in any case, and a key left blank is not there."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
    )

    @classmethod
    def known_keys(cls) -> list[str]:
        return [to_camel(name) for name in cls.model_fields]

    @model_validator(mode="before")
    @classmethod
    def _fold_case(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {key.lower(): key for key in cls.known_keys()}
        return {known.get(key.lower(), key): v for key, v in data.items() if v is not None}


class KindEntry(Section):
    group: Word = ""
    version: Word = Field(min_length=1)
    kind: Word = Field(min_length=1)

    @property
    def gvk(self) -> GVK:
        return GVK(self.group, self.version, self.kind)


class BlacklistEntry(KindEntry):
    # An incomplete entry matches nothing, and existing files have them.
    version: Word = ""
    kind: Word = ""


class ExpressionEntry(Section):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[LabelValue] = []

    def build(self) -> Requirement:
        return Requirement(self.key, self.operator, tuple(self.values)).checked()

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.build()
        return self


class SelectorEntry(Section):
    match_labels: dict[str, LabelValue] = {}
    match_expressions: list[ExpressionEntry] = []

    def build(self) -> Selector:
        equal = (Requirement(k, "In", (v,)).checked() for k, v in self.match_labels.items())
        return Selector((*equal, *(expression.build() for expression in self.match_expressions)))

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.build()
        return self


class ContentEntry(Section):
    playbook: str = ""
    role: str = ""
    vars: dict[Any, Any] = {}


class FinalizerEntry(ContentEntry):
    name: Annotated[str, AfterValidator(_finalizer_name)]


class WatchEntry(KindEntry, ContentEntry):
    finalizer: FinalizerEntry | None = None
    selector: SelectorEntry = SelectorEntry()
    blacklist: list[BlacklistEntry] = []
    reconcile_period: Duration = 0
    run_timeout: Duration | None = None
    max_runner_artifacts: int = Field(default=0, ge=0)
    manage_status: bool = True
    standard_conditions: bool = False
    snake_case_parameters: bool = True
    mark_unsafe: bool | None = None
    watch_dependent_resources: bool = True
    watch_cluster_scoped_resources: bool = False
    watch_annotations_changes: bool = False
    watch_read_resources: bool = False
    trigger_on_own_writes: bool = False
    skip_unchanged: bool = False
