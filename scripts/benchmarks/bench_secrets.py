"""Secret masking on real packages: how many masks are false, and how fast it is.

A mask in the held-out set is false if false_masks.txt lists its line. After a change of the rules, read the masks
that `--show` prints, and bring that list up to date.
"""

import argparse
import time
from contextlib import suppress

from common import HERE, WORK, _unpack, say

from kbstore.core.content import Content
from kbstore.extract.secrets.credential_files import has_credentials_name, is_credentials_file
from kbstore.extract.secrets.finder import find_secrets
from kbstore.extract.secrets.masking import masked

TUNING = """
    npm:@ai-sdk/amazon-bedrock@4.0.186 npm:@ai-sdk/anthropic@3.0.146 npm:@ai-sdk/azure@3.0.128
    npm:@ai-sdk/gateway@3.0.252 npm:@ai-sdk/google-vertex@4.0.208 npm:@ai-sdk/google@3.0.152 npm:@ai-sdk/openai@3.0.141
    npm:@ai-sdk/xai@3.0.151 npm:@apollo/client@4.3.8 npm:@auth/core@0.41.3 npm:@auth0/nextjs-auth0@4.35.0
    npm:@aws-cdk/aws-glue-alpha@2.220.0-alpha.0 npm:@aws-quickstart/eks-blueprints@1.19.0
    npm:@aws-sdk/client-cognito-identity-provider@3.1178.0 npm:@aws-sdk/client-database-migration-service@3.1188.0
    npm:@aws-sdk/client-elasticache@3.1138.0 npm:@aws-sdk/client-iam@3.1189.0 npm:@aws-sdk/client-kms@3.1184.0
    npm:@aws-sdk/client-rds@3.1183.0 npm:@aws-sdk/client-redshift@3.1178.0 npm:@aws-sdk/client-secrets-manager@3.1189.0
    npm:@aws-sdk/client-sso-oidc@3.1178.0 npm:@aws-sdk/client-sts@3.1193.0 npm:@aws-solutions-constructs/core@2.104.0
    npm:@azure/arm-sql@10.0.0 npm:@azure/cosmos@4.9.3 npm:@azure/event-hubs@6.0.4 npm:@azure/identity@4.13.1
    npm:@azure/keyvault-secrets@4.11.2 npm:@azure/msal-browser@5.32.0 npm:@azure/msal-node@7.2.5
    npm:@azure/service-bus@7.9.5 npm:@azure/storage-blob@12.32.0 npm:@cdklabs/generative-ai-cdk-constructs@0.1.318
    npm:@clerk/backend@3.29.0 npm:@clickhouse/client@1.25.0 npm:@cloudcomponents/cdk-static-website@2.2.0
    npm:@descope/node-sdk@2.13.0 npm:@directus/api@23.3.2 npm:@docusaurus/core@3.10.2
    npm:@earendil-works/pi-coding-agent@0.74.2 npm:@elastic/elasticsearch@9.4.3 npm:@electric-sql/client@1.5.28
    npm:@elevenlabs/elevenlabs-js@2.77.0 npm:@expo/cli@58.0.7 npm:@fastify/jwt@10.2.10 npm:@fireblocks/ts-sdk@18.0.0
    npm:@fusionauth/typescript-client@1.69.0 npm:@getbrevo/brevo@6.0.3 npm:@github/copilot-sdk@1.0.14
    npm:@google-cloud/spanner@8.13.0 npm:@google-cloud/storage@7.22.0 npm:@google/gemini-cli-core@0.61.0
    npm:@heroku-cli/command@13.2.0 npm:@hubspot/cli@8.14.0 npm:@keycloak/keycloak-admin-client@26.8.0
    npm:@kinde-oss/kinde-typescript-sdk@2.15.1 npm:@mariozechner/pi-ai@0.73.1 npm:@mastra/core@0.24.9
    npm:@mastra/mcp-docs-server@0.13.31 npm:@mastra/mcp@0.14.5 npm:@medusajs/medusa@2.21.2
    npm:@mercuryworkshop/scramjet@1.1.0 npm:@mikro-orm/core@6.6.19 npm:@mistralai/mistralai@2.7.0
    npm:@neondatabase/serverless@1.2.2 npm:@nhost/nhost-js@4.3.0 npm:@node-oauth/oauth2-server@5.3.1
    npm:@node-saml/node-saml@5.2.0 npm:@novu/api@3.19.1 npm:@okta/okta-auth-js@8.0.1 npm:@onfido/api@6.2.0
    npm:@ory/client@1.22.66 npm:@ory/hydra-client@26.2.0 npm:@ory/kratos-client@26.2.0 npm:@pnp/cli-microsoft365@11.11.0
    npm:@pnp/sp@4.21.0 npm:@polar-sh/sdk@0.49.0 npm:@prisma/client@7.10.1 npm:@pulumi/docker@5.2.0
    npm:@qwen-code/qwen-code@0.15.10 npm:@redis/client@6.4.0 npm:@redocly/cli@2.83.0
    npm:@redwoodjs/auth-dbauth-api@8.9.0 npm:@rsbuild/core@2.3.5 npm:@salesforce/plugin-auth@4.4.9 npm:@sap/cds@9.9.3
    npm:@sendgrid/client@8.1.6 npm:@sentry/cli@4.7.0 npm:@simplewebauthn/server@14.0.3 npm:@slack/web-api@8.8.0
    npm:@strapi/admin@5.54.0 npm:@supabase/auth-js@2.109.0 npm:@sveltejs/kit@2.70.4 npm:@tanstack/db@0.15.2
    npm:@trigger.dev/sdk@4.8.3 npm:@vercel/sdk@1.28.35 npm:@voltagent/core@2.10.0 npm:@voltagent/docs-mcp@2.0.3
    npm:@wordpress/components@41.0.0 npm:@workos-inc/node@8.13.0 npm:@zowe/imperative@8.37.1 npm:agents@0.33.0
    npm:ai@6.0.347 npm:appwrite-cli@12.0.1 npm:asana@3.2.0 npm:auth0@7.1.0 npm:aws-cdk-lib@2.278.0 npm:aws-cdk@2.1149.0
    npm:aws-rfdk@1.3.0 npm:bandwidth-sdk@8.1.4 npm:better-auth@1.7.30 npm:box-node-sdk@10.12.0 npm:bun-types@1.4.5
    npm:cassandra-driver@4.10.0 npm:cdk-monitoring-constructs@10.2.0 npm:cdk-nag@3.1.0 npm:chat@4.45.0
    npm:cohere-ai@8.1.0 npm:contentful-cli@3.10.4 npm:convex@1.48.0 npm:couchbase@4.7.1 npm:docusign-esign@10.0.0
    npm:drizzle-orm@0.45.4 npm:eslint-plugin-jsdoc@65.12.0 npm:eslint-plugin-security@4.2.1 npm:fastify@5.12.10
    npm:fastly@13.0.0 npm:firebase-admin@13.10.0 npm:firebase-tools@15.38.1 npm:ghost-cli@1.29.3
    npm:google-auth-library@10.9.1 npm:hardhat@3.18.0 npm:heroku@11.10.0 npm:inngest@4.24.0 npm:intercom-client@7.0.3
    npm:ioredis@6.2.0 npm:jose@6.3.1 npm:knex@3.3.0 npm:kysely@0.28.21 npm:ldapts@8.2.0 npm:lighthouse@12.8.2
    npm:mariadb@3.5.5 npm:mercadopago@3.6.1 npm:mongodb@7.10.1 npm:mongoose@9.14.2 npm:mqtt@5.16.1 npm:mssql@12.8.9
    npm:mysql2@3.27.0 npm:n8n-core@2.41.1 npm:neo4j-driver@6.3.2 npm:netlify-cli@26.2.0 npm:next-auth@4.24.15
    npm:next@16.5.3 npm:nitro@3.0.0 npm:node-red@4.1.18 npm:nodemailer@11.4.1 npm:npm@11.21.3 npm:oidc-client-ts@3.5.0
    npm:oidc-provider@9.16.1 npm:openid-client@6.9.1 npm:parse-server@9.12.0 npm:payload@3.90.2 npm:pg-promise@12.7.1
    npm:pino@10.4.0 npm:plaid@47.0.0 npm:projen@0.104.9 npm:react-router@7.18.8 npm:renovate@39.264.1 npm:samlify@2.15.1
    npm:semantic-release@24.2.9 npm:sequelize@6.37.8 npm:serverless-offline@14.8.5 npm:serverless-step-functions@3.28.1
    npm:snowflake-sdk@3.5.0 npm:square@46.0.0 npm:ssh2@2.0.0 npm:stytch@14.3.0 npm:supertokens-node@24.1.0
    npm:tedious@19.2.2 npm:turbo@2.11.18 npm:twilio@6.3.1 npm:typeorm@1.1.4 npm:undici@7.30.5 npm:verdaccio@6.8.0
    npm:vite-plus@1.5.1 npm:webdriverio@9.32.0 npm:webflow-api@3.3.4 npm:workflow@5.1.0 npm:xero-node@20.0.0
    pypi:ansible-core==2.19.15 pypi:apache-airflow-core==3.4.1 pypi:apache-airflow-providers-amazon==9.39.0
    pypi:apache-airflow-providers-google==22.8.0 pypi:apache-superset-core==0.1.0 pypi:authlib==1.10.0
    pypi:aws-sam-cli==1.170.0 pypi:awscli==1.46.3 pypi:azure-cli==2.91.0 pypi:barbican==23.0.0 pypi:c7n==0.9.53
    pypi:cdk8s-plus-32==2.5.105 pypi:crewai-tools==1.15.30 pypi:dagster==1.13.35 pypi:databricks-sdk==0.180.0
    pypi:designate==23.0.0 pypi:django-allauth==65.23.4 pypi:django-oauth-toolkit==3.4.2 pypi:django==5.2.20
    pypi:djoser==2.3.5 pypi:dlt==1.31.0 pypi:fastapi-users==15.0.5 pypi:flask-appbuilder==5.3.1
    pypi:flask-security==5.9.2 pypi:google-adk==2.17.1 pypi:hvac==2.4.0 pypi:jupyterhub==6.1.1 pypi:keystone==30.0.0
    pypi:keystoneauth1==5.20.0 pypi:keystonemiddleware==14.0.0 pypi:langchain-community==0.4.2 pypi:ldap3==2.9.1
    pypi:litellm==1.115.1 pypi:manila==23.0.1 pypi:mlflow-skinny==3.19.0 pypi:moto==5.2.7 pypi:msal==1.40.0
    pypi:nautobot==3.2.7 pypi:neutron-lib==5.2.0 pypi:oauthlib==4.0.1 pypi:octavia==19.0.0 pypi:okta==3.4.6
    pypi:openstacksdk==4.27.0 pypi:oracledb==26.2.0 pypi:passlib==1.10.0 pypi:patroni==4.1.6 pypi:prefect==3.10.0
    pypi:pulumi-aiven==6.62.0 pypi:pulumi-artifactory==8.11.8 pypi:pulumi-auth0==3.55.1 pypi:pulumi-azuread==6.11.1
    pypi:pulumi-confluentcloud==2.87.0 pypi:pulumi-databricks==1.118.0 pypi:pulumi-digitalocean==4.84.1
    pypi:pulumi-gitlab==10.4.0 pypi:pulumi-kafka==3.13.3 pypi:pulumi-keycloak==6.14.1 pypi:pulumi-linode==6.8.0
    pypi:pulumi-mongodbatlas==4.18.0 pypi:pulumi-okta==7.0.1 pypi:pulumi-postgresql==3.18.2 pypi:pulumi-rabbitmq==3.5.3
    pypi:pulumi-rancher2==13.0.1 pypi:pulumi-snowflake==2.22.0 pypi:pulumi-vault==7.14.0 pypi:pymongo==4.20.3
    pypi:pysaml2==7.5.5 pypi:python-gitlab==9.1.0 pypi:python-keycloak==7.1.1 pypi:python-openstackclient==10.5.0
    pypi:redis==8.2.1 pypi:semantic-kernel==1.45.0 pypi:snowflake-connector-python==5.4.0 pypi:social-auth-core==7.4.0
    pypi:sqlmesh==0.236.4 pypi:streamlit==1.69.0 pypi:supertokens-python==0.31.4
    pypi:tencentcloud-sdk-python-cdb==3.1.192 pypi:trove==26.0.0 pypi:wagtail==8.1.1 sdist:apprise==2.2.0
    sdist:celery==5.7.0 sdist:fastapi==0.163.2 sdist:fastmcp==4.1.6 sdist:litestar==2.25.0 sdist:mcp==2.3.0
    sdist:pyramid==2.1 sdist:scrapy==2.19.0
"""
# Releases of 2026, drawn after the rules were fixed. If a rule is changed to suit these, they join the tuning set.
HELD_OUT = """
    npm:@sap/cds-dk@10.1.2 npm:@shopify/cli-kit@4.8.2 npm:@sveltejs/mcp@0.1.26 npm:@tanstack/react-start@1.169.5
    npm:rwsdk@1.7.3 npm:stripe@23.2.0 sdist:aiohttp==3.14.5 sdist:falcon==4.4.0 sdist:gunicorn==27.0.1
    sdist:jupyter-server==2.21.1 sdist:locust==2.47.0 sdist:peewee==4.5.3 sdist:pelican==4.12.0 sdist:pydantic==2.14.3
    sdist:pytest==9.2.0 sdist:sqlalchemy==2.1.9 sdist:streamlink==8.6.3 sdist:tornado==6.6.1
"""
SETS = {"held-out": HELD_OUT.split(), "tuning": TUNING.split()}
GENERATED = (".map", ".min.js", ".min.css", ".lock")
MANUALS = (".md", ".mdx", ".rst")


def files_of(package):
    """Each distinct text under 2 MB. Downloads the package on first use."""
    root = WORK / "sites/secrets" / package.replace("/", "-").replace(":", "-")
    if not root.exists():
        _unpack(package, root)
    paths = {}
    for file in sorted(root.rglob("*")):
        if file.is_file() and file.stat().st_size < 2**21 and not file.name.endswith(GENERATED):
            with suppress(UnicodeDecodeError):
                paths.setdefault(file.read_text("utf-8"), file.relative_to(root).as_posix())
    return {path: text for text, path in paths.items() if "\0" not in text}


def masks_in(text):
    """Yield the line's number and an excerpt for each mask, repeats included."""
    after = masked(Content("doc", text))[0].text
    if after == text:
        return
    for number, (old, new) in enumerate(zip(text.split("\n"), after.split("\n"), strict=True), 1):
        if (count := new.count("REDACTED") - old.count("REDACTED")) > 0:
            yield from [(number, old[max(0, new.find("REDACTED") - 50) :][:110].strip())] * count


def cpu_seconds(texts):
    started = time.process_time()
    for text in texts:
        find_secrets(text)
    return time.process_time() - started


def measure(name, show):
    false_places = set((HERE / "false_masks.txt").read_text().splitlines())
    size = manuals = seconds = skipped = masks = false = 0
    for package in SETS[name]:
        files = files_of(package)
        seconds += cpu_seconds(files.values())
        for path, text in files.items():
            size += (megabytes := len(text.encode()) / 1e6)
            manuals += megabytes * path.endswith(MANUALS)
            if has_credentials_name(path) or is_credentials_file(path, text):
                skipped += 1
                continue
            for line, excerpt in masks_in(text):
                place = f"{package} {path}:{line}"
                masks += 1
                false += place in false_places
                if show:
                    print("false" * (place in false_places), place, excerpt, sep="\t")
    say(name, f"{len(SETS[name])} packages, {size:.0f} MB, of which {manuals:.0f} MB are manuals")
    say("  masks", masks)
    if name == "held-out":
        say("  false", f"{false}, or {20 * false / size:.2f} in 20 MB; {1 - false / max(1, masks):.1%} are right")
    say("  files skipped", skipped)
    say("  speed", f"{size / seconds:.0f} MB/s of CPU")


def measure_hostile():
    units = ("password=", 'token="', "pwd=a1 ", "://a:", "eyJ", "sk-", "curl ", "bearer ", "PRIVATE KEY-----", "a")
    seconds, unit = max((cpu_seconds([unit * (10**6 // len(unit))]), unit) for unit in units)
    say("slowest hostile megabyte", f"{seconds:.2f} s of CPU, for {unit!r} repeated")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", choices=SETS, default="held-out")
    parser.add_argument("--show", action="store_true", help="list each mask")
    options = parser.parse_args()
    measure(options.set, options.show)
    measure_hostile()
