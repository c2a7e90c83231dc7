"""What a person does to a session. A GET fills the dialog and writes nothing; a POST does it."""

from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from dashboard.access import sessions_of
from engine.archive import trees
from engine.archive.tree import Tree
from engine.context.identity import hashed
from engine.maintenance.forgetting import NotErasedError, copies, forget, sub_agents
from engine.operations.rescue import rescue
from engine.operations.rollover import roll_over
from engine.operations.undo import undo

OPERATIONS = {
    "rollover": (roll_over, _("Roll over")),
    "rescue": (rescue, _("Rescue")),
    "undo": (undo, _("Undo")),
}


@login_required
@require_http_methods(["GET", "POST"])
def operate(request: HttpRequest, pk: int, action: str) -> HttpResponse:
    session = get_object_or_404(sessions_of(request.user), pk=pk)
    if action not in OPERATIONS:
        raise Http404
    operation, verb = OPERATIONS[action]

    def attempt(tree: Tree) -> dict[str, object]:
        """Do it only if it comes to the window that was previewed, and otherwise preview it again."""
        outcome = operation(session, preview=True)
        previewed = str(hashed(tree.session.window_no, outcome.anchor))
        outdated = request.POST.get("previewed", previewed) != previewed
        if not (preview := request.method == "GET" or outdated):
            outcome = operation(session)
        return {"outcome": outcome, "preview": preview, "outdated": outdated, "previewed": previewed, "verb": verb}

    context = trees.transact(session, attempt) | {"session": session}
    return trigger_client_event(render(request, "pages/outcome.html", context), "changed")


@login_required
@require_http_methods(["GET", "POST"])
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    session = get_object_or_404(sessions_of(request.user), pk=pk)
    children = sub_agents(session)
    context = {"session": session, "children": children, "copies": list(copies([session], besides=children))}
    if request.method == "GET":
        return render(request, "pages/delete.html", context)
    try:
        forget(session, *(child for child in children if str(child.pk) in request.POST.getlist("sub_agents")))
    except NotErasedError as problem:
        return render(request, "pages/delete.html", context | {"problem": str(problem)})
    return HttpResponseClientRedirect(reverse("sessions"))
