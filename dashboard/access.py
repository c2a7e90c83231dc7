"""Who is asking, and which sessions are theirs."""

from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.core.signing import Signer
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext as _

from engine.archive.models import Note, Session
from engine.archive.sessions import owner, stored_name
from engine.gateway import access, keys


def is_owners(token: str) -> bool:
    return bool(token) and constant_time_compare(token, settings.OWNER_TOKEN)


def user_for(token: str) -> User | None:
    """The user whom the owner's token or a key signs in, at /login or as a Bearer token."""
    if is_owners(token):
        return owner()
    user_id = keys.holder(token) if token.startswith(keys.PREFIX) else None
    return User.objects.get(pk=user_id) if user_id else None


def widget_token(user: User | AnonymousUser) -> str:
    """A token for a button. It lasts as long as the user's sign-ins do."""
    if not isinstance(user, User):
        return ""
    return Signer(sep=".", salt=f"widget:{user.get_session_auth_hash()}").sign(str(user.pk))


def widget_user(token: str) -> User | None:
    """The user whom a button acts for."""
    number = token.partition(".")[0]
    user = User.objects.filter(pk=number, is_active=True).first() if number.isdecimal() and len(number) < 19 else None
    return user if user and constant_time_compare(token, widget_token(user)) else None


def is_local(request: HttpRequest) -> bool:
    return access.is_local(request.META.get("REMOTE_ADDR", ""), request.headers)


def needs_key(request: HttpRequest) -> bool:
    """Whether this user's agents would, if they ran where the browser does."""
    return not (is_local(request) and request.user.is_superuser)


def sessions_of(user: User | AnonymousUser) -> QuerySet[Session]:
    return Session.objects.filter(user=user) if isinstance(user, User) else Session.objects.none()


def projects_of(user: User | AnonymousUser) -> list[str]:
    """List the projects in which a user has a session, a note or a pin."""
    tables = sessions_of(user), Note.objects.filter(user=user.pk)
    return sorted({path for rows in tables for path in rows.values_list("project", flat=True).distinct()} - {""})


def find_session(user: User | AnonymousUser, name: str) -> Session | None:
    return sessions_of(user).filter(name=stored_name(name)).first()


def session_of(user: User | AnonymousUser, name: str) -> Session:
    if session := find_session(user, name):
        return session
    raise Http404(_("Turnleaf has not seen this session. Point the agent at Turnleaf, and send a message."))
