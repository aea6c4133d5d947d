from django.contrib import admin

from .models import Expense, Membership


@admin.register(Expense)
class ExpenseAdmin(admin.ModelAdmin):
    list_display = ["title", "owner", "amount", "created"]
    list_filter = ["created"]
    readonly_fields = ["reference", "created"]
    search_fields = ["title"]


admin.site.register(Membership)
