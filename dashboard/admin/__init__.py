"""Django's admin, for the archive and for keys."""

from django.contrib import admin

from dashboard.admin import archive, keys, notes  # noqa: F401  (each registers its models)

admin.site.site_header = admin.site.site_title = "Turnleaf"
