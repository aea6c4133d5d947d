<web-app xmlns="https://jakarta.ee/xml/ns/jakartaee" version="6.0" metadata-complete="true">
  <absolute-ordering/>

  <servlet>
    <servlet-name>files</servlet-name>
    <servlet-class>org.apache.catalina.servlets.DefaultServlet</servlet-class>
  </servlet>
  <servlet-mapping><servlet-name>files</servlet-name><url-pattern>/</url-pattern></servlet-mapping>
  <welcome-file-list><welcome-file>index.html</welcome-file></welcome-file-list>

  <servlet><servlet-name>pages</servlet-name><servlet-class>Pages</servlet-class></servlet>
  <servlet-mapping>
    <servlet-name>pages</servlet-name>
    <url-pattern>/login</url-pattern>
    <url-pattern>/login-failed</url-pattern>
    <url-pattern>/logout</url-pattern>
    <url-pattern>/account</url-pattern>
    <url-pattern>/transfer</url-pattern>
    <url-pattern>/receipt</url-pattern>
    <url-pattern>/audit</url-pattern>
  </servlet-mapping>

  <filter>
    <filter-name>csrf</filter-name>
    <filter-class>org.apache.catalina.filters.CsrfPreventionFilter</filter-class>
    <init-param><param-name>entryPoints</param-name><param-value>/account</param-value></init-param>
    <init-param><param-name>enforce</param-name><param-value>${csrf}</param-value></init-param>
  </filter>
  <filter-mapping><filter-name>csrf</filter-name><servlet-name>pages</servlet-name></filter-mapping>

  <security-constraint>
    <web-resource-collection>
      <web-resource-name>customers</web-resource-name>
      <url-pattern>/account</url-pattern>
      <url-pattern>/transfer</url-pattern>
      <url-pattern>/receipt</url-pattern>
    </web-resource-collection>
    <auth-constraint><role-name>customer</role-name></auth-constraint>
  </security-constraint>
  <security-constraint>
    <web-resource-collection>
      <web-resource-name>auditors</web-resource-name>
      <url-pattern>/audit</url-pattern>
    </web-resource-collection>
    <auth-constraint><role-name>manager</role-name></auth-constraint>
  </security-constraint>
  <login-config>
    <auth-method>FORM</auth-method>
    <form-login-config>
      <form-login-page>/login</form-login-page>
      <form-error-page>/login-failed</form-error-page>
    </form-login-config>
  </login-config>
  <security-role><role-name>customer</role-name></security-role>
  <security-role><role-name>manager</role-name></security-role>
</web-app>
