"""The base of the admins whose saves are the engine's operations."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest


class SavesByOperation(admin.ModelAdmin):  # type: ignore[type-arg]
    """Leaves transactions to the operation. Django's own would take the database's lock before the engine's locks."""

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> Any:
        return self._changeform_view(request, object_id, form_url, extra_context)  # type: ignore[attr-defined]
