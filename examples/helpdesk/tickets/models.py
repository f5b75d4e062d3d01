from django.conf import settings
from django.db import models


class Ticket(models.Model):
    reporter = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE)
    subject = models.CharField(max_length=80)
    is_open = models.BooleanField(default=True)

    def __str__(self):
        return self.subject
