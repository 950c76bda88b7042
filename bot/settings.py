"""The settings, with their defaults and limits, and reading and updating dabsmith.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, get_origin
from urllib.parse import quote, urljoin, urlsplit

import tomlkit
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl, StringConstraints, ValidationError

from bot import __version__
from bot.files import read_text, write_atomically
from models.core.errors import DabsmithError
from models.core.locks import file_lock
from models.wikitext.conventions import Conventions

ENGLISH_CONVENTIONS = Conventions()
LANGUAGE_SPECIFIC_SETTINGS = (
    "needs_dab_templates",
    "hatnote_templates",
    "quotation_templates",
    "in_use_templates",
    "see_also_sections",
    "deliberate_suffix",
    "summary_automatic",
)
DEFAULT_FILE_TEXT = "# dabsmith's settings. `dabsmith config show` lists them all.\n"


def _validate_url(text: str) -> str:
    try:
        url = HttpUrl(text)
    except ValidationError:
        url = None
    if url is None or not text.lower().startswith(("https://", "http://")):
        raise ValueError("it must be an absolute URL, starting with https:// or http://")
    if url.username:
        raise ValueError("it must not contain a user name or a password")
    return text


def _validate_origin(url: str) -> str:
    parts = urlsplit(url)
    if parts.path.strip("/") or parts.query or parts.fragment:
        raise ValueError("it must end after the host, as https://example.toolforge.org does")
    return f"{parts.scheme}://{parts.netloc}".lower()


def _validate_review_summary(summary: str) -> str:
    if "dabsmith" not in summary.lower():
        raise ValueError("it must name dabsmith, or a review would be mined as a decision that certifies")
    return summary


def _make_template_validator(*required: str, optional: tuple[str, ...] = ()) -> AfterValidator:
    """Return a validator for a format string: all `required` placeholders, any `optional`, and no others."""

    def validate_template(template: str) -> str:
        placeholders = {
            (name, format_spec, conversion)
            for _, name, format_spec, conversion in Formatter().parse(template)
        }
        allowed_placeholders = {(name, "", None) for name in (*required, *optional)} | {(None, None, None)}
        if not {(name, "", None) for name in required} <= placeholders <= allowed_placeholders:
            rules = [f"must hold {{{name}}}" for name in required] + [
                f"may hold {{{name}}}" for name in optional
            ]
            raise ValueError(f"it {', '.join(rules)}, and no other braces")
        return template

    return AfterValidator(validate_template)


NonEmptyString = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
StringList = tuple[NonEmptyString, ...]
Url = Annotated[NonEmptyString, AfterValidator(_validate_url)]
Origin = Annotated[Url, AfterValidator(_validate_origin)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Delay = Annotated[float, Field(ge=0, le=100_000)]
Interval = Annotated[float, Field(gt=0, le=100_000)]


def _make_field(default: Any, description: str) -> Any:
    return Field(default, description=description)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    api_url: Url | None = _make_field(None, "The address of the wiki's api.php")
    user: NonEmptyString = _make_field("DabBot", "The bot's account; Bot@app for a bot password")
    reviewer_login: NonEmptyString | None = _make_field(
        None, "A separate login that saves reviews on your own machine"
    )
    contact: NonEmptyString | None = _make_field(
        None, "The operator's address, sent in the User-Agent beside the bot's page"
    )
    timeout_seconds: Interval = _make_field(30, "The timeout of an API request")

    auto_edit: bool = _make_field(False, "Whether the bot may edit by itself; a wiki must approve it first")
    target_precision: Annotated[float, Field(ge=0.98, lt=1)] = _make_field(0.98, "The precision to certify")
    min_confidence: Fraction = _make_field(0, "A minimum confidence, in addition to the certified one")
    grace_minutes: Delay = _make_field(60, "How long a page must be unedited before an auto-edit")
    audit_share: Fraction = _make_field(0.05, "The share of editable links that go to an editor as audits")
    edit_seconds: Delay = _make_field(10, "The delay between the bot's own saves")
    daily_edits: Count = _make_field(200, "The cap on a day's automatic edits")
    daily_edits_per_dab: Count = _make_field(10, "The same cap for each dab page")
    total_edits: Count | None = _make_field(None, "A cap on all automatic edits, for an approval trial")
    run_page: NonEmptyString | None = _make_field(None, "The page that must say true; else User:<bot>/Run")
    report_page: NonEmptyString | None = _make_field(
        None, "Where editors report mistakes; else User talk:<bot>"
    )

    poll_seconds: Interval = _make_field(60, "How often recent changes are read")
    calibrate_minutes: Interval = _make_field(60, "How often the certificate is recomputed")
    retrain_days: Interval | None = _make_field(None, "The model's age at which `run` trains a new one")
    sweep_hours: Interval | None = _make_field(None, "How often the backlog is swept")
    sweep_dab_pages: Count = _make_field(20, "How many of the most linked dab pages a sweep takes")
    prune_days: Interval = _make_field(90, "When a closed proposal's text is dropped")
    keep_models: Count = _make_field(1, "Old models kept, besides the current, previous and certified ones")
    dumps_url: Url = _make_field("https://dumps.wikimedia.org", "Where `train` downloads dumps")
    dumps_folder: NonEmptyString = _make_field(
        "/public/dumps/public", "A local copy of that site, as on Toolforge"
    )

    host: NonEmptyString = _make_field("127.0.0.1", "The address that the web app listens on")
    port: Annotated[int, Field(ge=0, le=65535)] = _make_field(8765, "The port that it listens on")
    public_url: Origin | None = _make_field(None, "The address at which editors reach a shared web app")
    oauth_client_id: NonEmptyString | None = _make_field(None, "The OAuth 2 client that signs reviewers in")
    operators: StringList = _make_field((), "The accounts that may change settings on the dashboard")
    reviewer_min_edits: Count = _make_field(500, "The edits that an account needs to review")
    undo_seconds: Annotated[float, Field(ge=0, le=600)] = _make_field(5, "How long a reviewer's save waits")

    dab_templates: StringList = _make_field(
        ENGLISH_CONVENTIONS.dab_templates, "Templates that make a dab page"
    )
    needs_dab_templates: StringList = _make_field(
        ENGLISH_CONVENTIONS.needs_dab_templates,
        "Tags on a link that needs disambiguation; the first is written",
    )
    needs_dab_date: Annotated[
        str, _make_template_validator(optional=("month", "month_number", "day", "year"))
    ] = _make_field(ENGLISH_CONVENTIONS.needs_dab_date, "A new tag's argument")
    hatnote_templates: StringList = _make_field(
        ENGLISH_CONVENTIONS.hatnote_templates, "Templates that make a hatnote"
    )
    quotation_templates: StringList = _make_field(
        ENGLISH_CONVENTIONS.quotation_templates, "Templates that hold a quotation"
    )
    in_use_templates: StringList = _make_field(
        ENGLISH_CONVENTIONS.in_use_templates, "Templates that mark a page as in use"
    )
    see_also_sections: StringList = _make_field(
        ENGLISH_CONVENTIONS.see_also_sections, "Headings that mean See also"
    )
    deliberate_suffix: NonEmptyString = _make_field(
        ENGLISH_CONVENTIONS.deliberate_suffix, "How a deliberate link's title ends"
    )

    summary_automatic: Annotated[NonEmptyString, _make_template_validator("changes", "report_page")] = (
        _make_field(
            "Disambiguate {changes} ([[{report_page}|report a mistake]])", "The summary of an automatic edit"
        )
    )
    summary_review: Annotated[
        NonEmptyString,
        _make_template_validator("changes", optional=("report_page",)),
        AfterValidator(_validate_review_summary),
    ] = _make_field("Fix links with dabsmith: {changes}", "The summary of a reviewer's edit")
    summary_undo: Annotated[
        NonEmptyString, _make_template_validator("changes", optional=("report_page",))
    ] = _make_field("Take back a link fix: {changes}", "The summary of an undo")
    summary_unlink: Annotated[NonEmptyString, _make_template_validator("old")] = _make_field(
        "unlink {old}", "A removed link, in changes"
    )
    summary_tag: Annotated[NonEmptyString, _make_template_validator("old")] = _make_field(
        "tag {old}", "A tagged link, in changes"
    )
    summary_new_link: Annotated[NonEmptyString, _make_template_validator("new")] = _make_field(
        "link {new}", "A new link, in changes"
    )

    @property
    def bot_name(self) -> str:
        return get_account_name(self.user)

    @property
    def local_reviewer_name(self) -> str:
        """The account that saves the reviews made on the operator's own machine."""
        return get_account_name(self.reviewer_login or self.user)

    def get_diff_url(self, revision_id: int | None) -> str | None:
        """Return the address of a revision's diff without a request, or None if either part is unknown."""
        return (
            urljoin(self.api_url, f"index.php?diff={revision_id}") if self.api_url and revision_id else None
        )

    @property
    def run_page_title(self) -> str:
        return self.run_page or f"User:{self.bot_name}/Run"

    @property
    def report_page_title(self) -> str:
        return self.report_page or f"User talk:{self.bot_name}"

    @property
    def user_agent(self) -> str:
        """Always includes the URL of the bot's user page, because Wikimedia recognizes no free text."""
        title = quote(f"User:{self.bot_name}".replace(" ", "_"), safe=":")
        user_page_url = self.api_url and urljoin(self.api_url, f"index.php?title={title}")
        contacts = "; ".join(filter(None, [user_page_url, self.contact]))
        return f"dabsmith/{__version__} ({quote(contacts, safe=' :/@?=&+;,%[]')})"

    @property
    def conventions(self) -> Conventions:
        return Conventions(**{field.name: getattr(self, field.name) for field in fields(Conventions)})

    def find_missing_settings(self, language: str) -> list[str]:
        """Return the settings that must still be set before the bot edits a wiki in `language`."""
        if language.partition("-")[0] in ("en", "simple"):
            return []
        return [name for name in LANGUAGE_SPECIFIC_SETTINGS if name not in self.model_fields_set]


def get_account_name(login: str) -> str:
    """Return the account name for `login`: `dab_bot@app` gives `Dab bot`."""
    name = " ".join(login.partition("@")[0].replace("_", " ").split())
    return name[:1].upper() + name[1:]


def read_settings(path: Path) -> Settings:
    """Read the settings at `path`, or return the defaults if the file does not exist."""
    return _parse_settings(_read_file(path), path)


@lru_cache(maxsize=1)  # The file is read for every page and request, and rarely changes.
def _parse_settings(text: str, path: Path) -> Settings:
    return validate_settings(_parse_toml(text, path), f" in {path}")


def update_settings(path: Path, changes: Mapping[str, Any]) -> Settings:
    """Apply `changes` to the file at `path`, preserving other lines and comments, and return the result.

    A value of None removes the key, which restores its default.
    """
    new_values = validate_settings({key: value for key, value in changes.items() if value is not None})
    with file_lock(path.with_name("settings.lock")):
        text = _read_file(path)
        file_keys = {normalize_key(key): key for key in _parse_toml(text, path)}
        document = tomlkit.parse(text)
        for key in changes:
            # An unknown key that is already in the file can still be removed.
            name = normalize_key(key) if normalize_key(key) in file_keys else resolve_setting_name(key)
            if name in new_values.model_fields_set:
                document[file_keys.get(name, name)] = _get_toml_value(new_values, name)
            elif name in file_keys:
                del document[file_keys[name]]
        text = tomlkit.dumps(document)
        settings = validate_settings(tomllib.loads(text), f" in {path}")
        write_atomically(path, text)
    return settings


def format_setting(settings: Settings, name: str) -> str:
    """Return the setting `name` as a line of TOML."""
    value = _get_toml_value(settings, name)
    return f"# {name} is not set" if value is None else f"{name} = {tomlkit.item(value).as_string()}"


def _get_toml_value(settings: Settings, name: str) -> Any:
    value = getattr(settings, name)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return list(value) if isinstance(value, tuple) else value


def parse_setting_value(key: str, text: str) -> Any:
    """Parse the command-line value `text` for the setting `key`.

    A list is comma-separated or a TOML array. `none` gives None for an optional setting.
    """
    field = Settings.model_fields[resolve_setting_name(key)]
    text = text.strip()
    if get_origin(field.annotation) is not tuple:
        return None if field.default is None and text.lower() in ("none", "") else text
    if not text.startswith("["):
        return [name for name in text.split(",") if name.strip()]
    try:
        return tomllib.loads(f"names = {text}")["names"]
    except tomllib.TOMLDecodeError:
        raise DabsmithError(f'Cannot read {text} as a list; write it as "First, Second".') from None


def resolve_setting_name(key: str, location: str = "") -> str:
    """Return the field name for `key`, or raise `DabsmithError` with `location` in its message."""
    name = normalize_key(key)
    if name in Settings.model_fields:
        return name
    close_matches = get_close_matches(name, Settings.model_fields, n=1)
    remedy = (
        f"did you mean {close_matches[0]}?" if close_matches else "`dabsmith config show` lists them all."
    )
    raise DabsmithError(f"There is no setting {key!r}{location}; {remedy}")


def normalize_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _read_file(path: Path) -> str:
    return read_text(path) if path.exists() else DEFAULT_FILE_TEXT


def _parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise DabsmithError(f"{path} is not valid TOML: {error}; correct that line.") from None


def validate_settings(values: Mapping[str, Any], location: str = "") -> Settings:
    """Build `Settings` from `values`, or raise `DabsmithError` with `location` in its message."""
    values_by_name: dict[str, Any] = {}
    for key, value in values.items():
        name = resolve_setting_name(key, location)
        if name in values_by_name:
            raise DabsmithError(f"{name} is set twice{location}; keep one of the lines.")
        if isinstance(value, bool) and Settings.model_fields[name].annotation is not bool:
            raise DabsmithError(f"Bad value for {name}{location}: it is not a setting that is true or false.")
        values_by_name[name] = value
    try:
        return Settings.model_validate(values_by_name)
    except ValidationError as error:
        first_error = error.errors()[0]
        cause = (
            first_error["msg"].removeprefix("Value error, ").replace("Input", "it").replace("tuple", "list")
        )
        raise DabsmithError(f"Bad value for {first_error['loc'][0]}{location}: {cause}.") from None
