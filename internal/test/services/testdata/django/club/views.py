from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import UserCreationForm
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.forms import modelform_factory
from django.http import JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.csrf import csrf_exempt

from .models import Activity, Expense, Membership

ExpenseForm = modelform_factory(Expense, fields=["title", "amount", "receipt"])


def home(request):
    expenses = Expense.objects.filter(owner=request.user.pk)
    total = sum(expense.amount for expense in expenses)
    if "total" in settings.PLANT:
        total = sum(round(expense.amount, 1) for expense in expenses)
    return render(request, "club/home.html", {"expenses": expenses, "total": total})


def signup(request):
    form = UserCreationForm(request.POST or None)
    if form.is_valid():
        user = form.save()
        Membership.objects.create(user=user)
        login(request, user)
        messages.success(request, "Welcome to the club.")
        return redirect("home")
    return render(request, "club/form.html", {"form": form})


@login_required
def new_expense(request):
    form = ExpenseForm(request.POST or None, request.FILES or None, instance=Expense(owner=request.user))
    if form.is_valid():
        with transaction.atomic():
            saved = form.save()
            if "activity" not in settings.PLANT:
                details = {"expense": str(saved.reference), "amount": str(saved.amount)}
                Activity.objects.create(user=request.user, verb="claimed", details=details)
        messages.success(request, f"Saved as {saved.reference}.")
        return redirect(saved)
    return render(request, "club/form.html", {"form": form})


if "csrf" in settings.PLANT:
    new_expense = csrf_exempt(new_expense)


@login_required
def expense(request, reference):
    found = get_object_or_404(Expense, reference=reference)
    if found.owner != request.user and not request.user.is_staff:
        raise PermissionDenied
    due = found.created + timedelta(days=15 if "due-date" in settings.PLANT else 14)
    return render(request, "club/expense.html", {"expense": found, "due": due})


@login_required
def account(request):
    user = request.user
    return JsonResponse({
        "id": user.pk,
        "username": user.username,
        "is_staff": user.is_staff,
        "joined": user.date_joined,
        "last_login": user.last_login,
        "trial_ends": user.membership.trial_ends,
        "expenses": list(user.expense_set.values("id", "reference", "title", "amount", "created")),
    })


@login_required
def staff(request):
    allowed = request.user.is_active if "staff" in settings.PLANT else request.user.is_staff
    if not allowed:
        raise PermissionDenied
    return render(request, "club/staff.html", {"memberships": Membership.objects.order_by("pk")})
