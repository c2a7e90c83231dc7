"""Django's settings: those of core_settings.py, and what serving pages adds to them."""

import socket
from hashlib import sha256

from django.core.exceptions import ImproperlyConfigured

from config import core_settings
from config.core_settings import *  # noqa: F403
from config.core_settings import ASSETS, LISTENS_ON, OPTIONS, OPTIONS_MISTAKE, SECRET_KEY

if OPTIONS_MISTAKE:
    raise ImproperlyConfigured(OPTIONS_MISTAKE)

DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", socket.gethostname(), *LISTENS_ON, *OPTIONS.server.allowed_hosts]
ROOT_URLCONF = "config.urls"

INSTALLED_APPS = [
    *core_settings.INSTALLED_APPS,
    "django.contrib.admin.apps.SimpleAdminConfig",  # urls.py loads its pages, so that no command has to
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
