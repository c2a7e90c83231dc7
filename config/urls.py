from django.contrib import admin
from django.urls import include, path

from dashboard import button, monitoring, signin
from dashboard.api import api

admin.autodiscover()

urlpatterns = [
    path("metrics", monitoring.metrics),
    path("login", signin.login, name="login"),
    path("logout", signin.logout, name="logout"),
    path("admin/logout/", signin.logout),
    path("admin/login/", signin.admin_login),
    path("admin/", admin.site.urls),
    path("api/", api.urls),
    path("widget.js", button.widget, name="widget"),
    path("embed/", button.embed, name="embed"),
    path("", include("dashboard.pages.urls")),
]
