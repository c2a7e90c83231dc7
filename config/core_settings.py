"""The settings of the data folder and the archive, which are all that `status`, `doctor`, `start` and `stop` load.

Those commands have to work when config.toml does not, so a mistake in it is only noted here.
"""

from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from config import stores
from config.options import Environment, lasting_secret, read_options, with_upstreams
from config.sections import Config

_environment = Environment.read()
_root = Path(__file__).resolve().parent.parent

HOME = _environment.home.expanduser().absolute()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
HOME.chmod(0o700)
DEFAULT_OPTIONS = Config()
try:
    OPTIONS, OPTIONS_MISTAKE = with_upstreams(read_options(HOME / "config.toml"), _environment.upstreams), ""
except (ImproperlyConfigured, OSError) as mistake:
    OPTIONS, OPTIONS_MISTAKE = DEFAULT_OPTIONS, str(mistake)
OWNER_TOKEN = _environment.token or lasting_secret(HOME / "token")
OFFLINE = _environment.offline
LISTENS_ON = _environment.listens_on
ASSETS = _root if (_root / "manage.py").exists() else _root / "turnleaf_assets"

SECRET_KEY = f"turnleaf:{OWNER_TOKEN}"  # servers that share the token share sign-ins, and a new token ends them
INSTALLED_APPS = [
    "config",
    "dashboard",
    "engine",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
]

DATABASES = {"default": stores.database(_environment.database_url, HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL = _environment.redis_url
CHANNEL_LAYERS = {"default": stores.channel_layer(REDIS_URL, DATABASES["default"]["NAME"])}

LANGUAGE_CODE = OPTIONS.server.language
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
TIME_ZONE = "UTC"
FORMAT_MODULE_PATH = "dashboard.formats"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {message}", "style": "{", "datefmt": "%H:%M:%S"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"engine": {"level": "DEBUG" if OPTIONS.rescue.debug else "INFO"}, "django": {"level": "ERROR"}},
}
