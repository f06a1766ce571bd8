import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("providers", "0005_move_pacing"),
        ("teams", "0002_encrypted_webhook"),
    ]

    operations = [
        migrations.AddField(
            model_name="account",
            name="reserved_cost",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="month",
            name="reserved_cost",
            field=models.FloatField(default=0),
        ),
        migrations.AlterField(
            model_name="call",
            name="account",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="ledger",
                to="providers.account",
            ),
        ),
        migrations.AlterField(
            model_name="call",
            name="month",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="providers.month",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                fields=["month", "model", "role", "status", "cost", "input_tokens", "output_tokens", "count"],
                name="calls_of_a_month",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                fields=[
                    "account",
                    "program_id",
                    "role",
                    "stage",
                    "status",
                    "cost",
                    "input_tokens",
                    "output_tokens",
                    "count",
                ],
                name="calls_of_an_account",
            ),
        ),
    ]
