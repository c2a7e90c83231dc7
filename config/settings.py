"""Django's settings, derived from the environment and the data folder."""

import socket
from hashlib import sha256
from pathlib import Path

from config import stores
from config.options import Environment, lasting_secret, read_options, with_upstreams
from config.sections import Config

_environment = Environment()
_root = Path(__file__).resolve().parent.parent

HOME = _environment.home.expanduser().absolute()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
HOME.chmod(0o700)
OPTIONS = with_upstreams(read_options(HOME / "config.toml"), _environment.upstreams)
DEFAULT_OPTIONS = Config()
OWNER_TOKEN = _environment.token or lasting_secret(HOME / "token")
OFFLINE = _environment.offline
ASSETS = _root if (_root / "manage.py").exists() else _root / "turnleaf_assets"

SECRET_KEY = f"turnleaf:{OWNER_TOKEN}"  # servers that share the token share sign-ins, and a new token ends them
DEBUG = False
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    socket.gethostname(),
    *_environment.listens_on,
    *OPTIONS.server.allowed_hosts,
]
ROOT_URLCONF = "config.urls"

INSTALLED_APPS = [
    "config",
    "dashboard",
    "engine",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "ninja",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "dashboard.cors.ButtonCors",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "csp.middleware.CSPMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

DATABASES = {"default": stores.database(_environment.database_url, HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
REDIS_URL = _environment.redis_url
CHANNEL_LAYERS = {"default": stores.channel_layer(REDIS_URL, DATABASES["default"]["NAME"])}

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
SERVESTATIC_USE_FINDERS = True

# Browsers send a host's cookies to all of its ports, so ours have names of their own.
SESSION_COOKIE_NAME = f"turnleaf_session_{sha256(SECRET_KEY.encode()).hexdigest()[:4]}"  # also beside a demo
CSRF_COOKIE_NAME = "turnleaf_csrf"
CSRF_FAILURE_VIEW = "dashboard.signin.csrf_failure"
LANGUAGE_COOKIE_NAME = "turnleaf_language"
LANGUAGE_COOKIE_AGE = 365 * 86400
LOGIN_URL = "login"
DATA_UPLOAD_MAX_NUMBER_FILES = 1000  # of logs in one upload

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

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
