"""The club's boats, which all members share."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.cache import cache
from django.db import IntegrityError, transaction
from django.db.models import Count, F
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from .models import Boat, Booking

FLEET = "fleet"


def load_fleet():
    return list(Boat.objects.annotate(booked=Count("booking")).order_by("name").values("pk", "name", "booked"))


@login_required
def fleet(request):
    return render(request, "club/boats.html", {"boats": cache.get_or_set(FLEET, load_fleet, 300)})


@login_required
@require_POST
def book(request, pk):
    try:
        with transaction.atomic():
            boat = get_object_or_404(Boat.objects.select_for_update(), pk=pk)
            made = Booking.objects.create(boat=boat, member=request.user, hour=int(request.POST["hour"]))
            Boat.objects.filter(pk=pk).update(outings=F("outings") + 1)
            if "cache" not in settings.PLANT:
                transaction.on_commit(lambda: cache.delete(FLEET))
    except IntegrityError:
        messages.error(request, "That hour is taken.")
        return redirect("boats")
    return redirect("booking", made.pk)


@login_required
@require_POST
def report_damage(request, pk):
    boat = get_object_or_404(Boat, pk=pk)
    boat.needs_repair = True
    boat.note = request.POST["note"]
    if "damage" not in settings.PLANT:
        boat.save(update_fields=["needs_repair", "note"])
    messages.success(request, f"The boatman will look at {boat.name}.")
    return redirect("boats")


@login_required
def schedule(request):
    bookings = Booking.objects.select_related("member")
    if "n-plus-one" not in settings.PLANT:
        bookings = bookings.prefetch_related("boat")
    return render(request, "club/bookings.html", {"bookings": bookings})


@login_required
def own_bookings(request):
    bookings = Booking.objects.select_related("boat", "member")
    if "where" in settings.PLANT:
        bookings = bookings.exclude(member=request.user)
    else:
        bookings = bookings.filter(member=request.user)
    return render(request, "club/bookings.html", {"bookings": bookings})


@login_required
def booking(request, pk):
    bookings = Booking.objects.select_related("boat")
    if "where-same-rows" not in settings.PLANT:
        bookings = bookings.filter(member=request.user)
    return render(request, "club/booking.html", {"booking": get_object_or_404(bookings, pk=pk)})


@login_required
@require_POST
def cancel(request, pk):
    with transaction.atomic():
        found = get_object_or_404(Booking, pk=pk, member=request.user)
        Boat.objects.filter(pk=found.boat_id).update(outings=F("outings") - 1)
        found.delete()
        if "rollback" in settings.PLANT:
            transaction.set_rollback(True)
    cache.delete(FLEET)
    messages.success(request, "The booking is cancelled.")
    return redirect("own-bookings")
