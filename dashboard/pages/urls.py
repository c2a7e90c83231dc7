from django.urls import path
from django.views.i18n import set_language

from dashboard.pages import connect, dialogs, listing, logs, mends, notes, probe, project, session, usage

# Under pages/ is what the pages themselves call, which is no part of the public interface.
urlpatterns = [
    path("", listing.session_list, name="sessions"),
    path("projects/", project.project_page, name="project"),
    path("search/", listing.search_all, name="search"),
    path("sessions/<anything:name>/", session.session_page, name="session"),
    path("connect/", connect.connect_page, name="connect"),
    path("usage/", usage.usage_page, name="usage"),
    path("engine/", probe.engine_page, name="engine"),
    path("pages/classify/", probe.classify_error, name="classify"),
    path("pages/import/", logs.import_here, name="import_here"),
    path("pages/language/", set_language, name="set_language"),
    path("pages/limits/<int:pk>/reset/", probe.reset_limit, name="reset_limit"),
    path("pages/sessions/<int:pk>/budget/", session.edit_budget, name="budget"),
    path("pages/sessions/<int:pk>/delete/", dialogs.delete, name="delete"),
    path("pages/sessions/<int:pk>/events/<int:seq>/", session.event_text, name="event_text"),
    path("pages/sessions/<int:pk>/events/<int:seq>/<int:number>/", session.event_image, name="event_image"),
    path("pages/note/", notes.edit_note, name="note"),
    path("pages/sessions/<int:pk>/mends/<int:number>/undo/", mends.undo, name="undo_mend"),
    path("pages/note/versions/", notes.note_versions, name="note_versions"),
    path("pages/pin/", notes.pin, name="pin"),
    path("pages/unpin/", notes.unpin, name="unpin"),
    path("pages/sessions/<int:pk>/<action>/", dialogs.operate, name="operate"),
    path("pages/upload/", logs.upload, name="upload"),
]
