from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_GET, require_POST

from tickets.models import Ticket


@require_GET
@login_required
def open_tickets(request):
    tickets = Ticket.objects.filter(reporter=request.user, is_open=True).order_by("id")
    return JsonResponse({"tickets": list(tickets.values("id", "subject"))})


@require_POST
@login_required
def close(request, number):
    ticket = get_object_or_404(Ticket, id=number)
    if ticket.reporter != request.user:
        raise PermissionDenied
    ticket.is_open = False
    ticket.save()
    return HttpResponse(status=204)
