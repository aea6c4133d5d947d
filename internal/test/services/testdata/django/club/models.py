import uuid
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone


def trial_end():
    return timezone.now() + timedelta(days=29 if settings.PLANT == "trial" else 30)


class Membership(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE)
    trial_ends = models.DateTimeField(default=trial_end)

    def __str__(self):
        return self.user.username


class Expense(models.Model):
    reference = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    title = models.CharField(max_length=80)
    amount = models.DecimalField(max_digits=8, decimal_places=2)
    receipt = models.FileField(blank=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["created"]

    def __str__(self):
        return self.title

    def get_absolute_url(self):
        return reverse("expense", args=[self.reference])
