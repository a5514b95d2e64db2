# The base image for operators. It keeps the contract of the ansible-operator image, so that an
# operator switches by changing its FROM line. docs/image.md lists the contract and the arguments.

ARG BASE_IMAGE=redhat/ubi9-minimal
ARG TINI_IMAGE=debian:12-slim

# UBI has no package of tini. Debian's static build runs on any base.
FROM ${TINI_IMAGE} AS tini
RUN apt-get update && apt-get install --yes --no-install-recommends tini

FROM ${BASE_IMAGE} AS python
USER 0
RUN --mount=type=bind,source=image,target=/mnt/image sh /mnt/image/install-system python

FROM python AS build
RUN --mount=type=bind,source=image,target=/mnt/image sh /mnt/image/install-system pip
ARG ANSIBLE_CORE_VERSION
ARG KUBERNETES_CLIENT_VERSION
ARG PIP_FIND_LINKS
ARG PIP_INDEX_URL
ARG PIP_NO_INDEX
COPY . /source
# The extra `image` holds the default versions, and `trimtab check` reads them from there.
RUN pin() { [ -z "$2" ] || sed -i "s/\"$1==[^\"]*/\"$1==$2.*/" /source/pyproject.toml; } \
 && pin ansible-core "${ANSIBLE_CORE_VERSION}" && pin kubernetes "${KUBERNETES_CLIENT_VERSION}"
# Not a virtual environment: what a derived image installs for this Python must reach its roles.
RUN python3 -m pip install --root /staged --ignore-installed --no-compile --no-cache-dir \
      --no-warn-script-location --root-user-action ignore "/source[image]" pip
# No user of the image can write bytecode later. It is checked by hash because builders round
# the times of files, which would make half of it stale.
RUN python3 -m compileall -q -j 0 -s /staged --invalidation-mode checked-hash /staged/usr/local/lib*

FROM python
LABEL org.opencontainers.image.title="Trimtab" \
      org.opencontainers.image.description="Runs Ansible roles as a Kubernetes operator" \
      org.opencontainers.image.licenses="GPL-3.0-or-later"
ENV HOME=/opt/ansible USER_NAME=ansible USER_UID=1001 LANG=C.UTF-8
# On a Debian base, pip would otherwise refuse to install outside a virtual environment.
ENV PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore
COPY --from=tini /usr/bin/tini-static /tini
COPY --from=build /staged/usr/local /usr/local
RUN --mount=type=bind,source=image,target=/mnt/image \
    install -D -m 755 -t /usr/local/bin /mnt/image/ansible-operator \
 && install -D -m 644 -t /etc/ansible /mnt/image/ansible.cfg /mnt/image/hosts \
 && echo "${USER_NAME}:x:${USER_UID}:0:${USER_NAME} user:${HOME}:/sbin/nologin" >>/etc/passwd \
 && install -d -m 775 -o "${USER_UID}" -g 0 "${HOME}" "${HOME}/.ansible" "${HOME}/.ansible/tmp"

WORKDIR ${HOME}
USER ${USER_UID}
ENTRYPOINT ["/tini", "--", "/usr/local/bin/ansible-operator", "run", "--watches-file=./watches.yaml"]
