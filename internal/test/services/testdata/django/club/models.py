import uuid
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone


def trial_end():
    return timezone.now() + timedelta(days=29 if "trial" in settings.PLANT else 30)


class Membership(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE)
    trial_ends = models.DateTimeField(default=trial_end)

    def __str__(self):
        return self.user.username


def receipt_path(expense, filename):
    return f"receipts/{expense.reference}/{filename}"


class Expense(models.Model):
    reference = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    title = models.CharField(max_length=80)
    amount = models.DecimalField(max_digits=8, decimal_places=2)
    receipt = models.FileField(upload_to=receipt_path, blank=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["created"]

    def __str__(self):
        return self.title

    def get_absolute_url(self):
        return reverse("expense", args=[self.reference])


class Activity(models.Model):
    """What the treasurer reads at the end of the year."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    verb = models.CharField(max_length=20)
    details = models.JSONField()
    at = models.DateTimeField(auto_now_add=True)


class Boat(models.Model):
    name = models.CharField(max_length=40, unique=True)
    outings = models.PositiveIntegerField(default=0)
    needs_repair = models.BooleanField(default=False)
    note = models.CharField(max_length=200, blank=True)


class Booking(models.Model):
    boat = models.ForeignKey(Boat, models.PROTECT)
    member = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    hour = models.PositiveSmallIntegerField()
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["hour", "pk"]
        unique_together = ["boat", "hour"]
